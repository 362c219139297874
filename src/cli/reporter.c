// The course of a report, from its first finding to its last line.
#include "cli/reporter.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/live.h"
#include "cli/status.h"
#include "render/characters.h"
#include "render/phrases.h"

// In a log file, CTest's memcheck step counts the lines that start like compute-sanitizer's.
#define LOG_MARK "========= "

enum { NARROWEST_PAGE = 40, WIDEST_PAGE = 120 };

// Text goes out a whole piece at a time, so that other processes' output cannot split it.
typedef struct {
    FILE *out;
    char *text;
    size_t size;
} Piece;

static void begin_piece(Piece *piece)
{
    piece->out = open_memstream(&piece->text, &piece->size);
}

static void end_piece(Reporter *reporter, Piece *piece)
{
    FILE *log = reporter->outputs.files[OUTPUT_LOG], *out = log ? log : stderr;
    fclose(piece->out);
    if (reporter->has_progress_line)
        reporter_show_progress(reporter, "");
    reporter->text_lost |= fwrite(piece->text, 1, piece->size, out) != piece->size;
    reporter->text_lost |= fflush(out) != 0;
    free(piece->text);
}

static bool is_plain_terminal(void)
{
    const char *terminal_type = getenv("TERM");
    return terminal_type && strcmp(terminal_type, "dumb") == 0;
}

static TextStyle choose_style(const Options *options)
{
    const char *no_color = getenv("NO_COLOR");
    bool terminal = !options->outputs[OUTPUT_LOG] && isatty(STDERR_FILENO);
    bool wanted = !(no_color && *no_color) && !is_plain_terminal();
    struct winsize window = {0};
    if (terminal)
        ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    return (TextStyle){
        .color = options->color == COLOR_AUTO ? terminal && wanted : options->color == COLOR_ALWAYS,
        .width = window.ws_col >= NARROWEST_PAGE ? LESSER(window.ws_col, WIDEST_PAGE) : 0,
    };
}

bool reporter_start(Reporter *reporter, const Options *options)
{
    *reporter =
        (Reporter){.options = options, .document = document_new(), .style = choose_style(options)};
    for (size_t i = 0; i < options->suppression_files.count; i++)
        if (!suppressions_read(&reporter->suppressions, options->suppression_files.items[i]))
            return false;
    return outputs_open(&reporter->outputs, options);
}

void reporter_release(Reporter *reporter)
{
    outputs_close(&reporter->outputs);
    suppressions_release(&reporter->suppressions);
    document_release(&reporter->document);
    json_decref(reporter->sources);
}

void reporter_remark(Reporter *reporter, RemarkLevel level, const char *format, ...)
{
    Arena arena = {0};
    Piece piece;
    begin_piece(&piece);
    if (level == REMARK_ERROR && reporter->outputs.files[OUTPUT_LOG])
        fputs(LOG_MARK "Not checked\n", piece.out);
    va_list arguments;
    va_start(arguments, format);
    render_text_remark(piece.out, &reporter->style, level,
                       arena_vformat(&arena, format, arguments));
    va_end(arguments);
    end_piece(reporter, &piece);
    arena_release(&arena);
}

void reporter_print_trace(Reporter *reporter, const char *text)
{
    if (!reporter->sources)
        reporter->sources = json_object();
    Piece piece;
    begin_piece(&piece);
    live_print_trace(piece.out, reporter->sources, text);
    end_piece(reporter, &piece);
}

bool reporter_wants_progress(const Reporter *reporter)
{
    return reporter->style.width && !is_plain_terminal();
}

void reporter_show_progress(Reporter *reporter, const char *text)
{
    reporter->has_progress_line = *text;
    live_print_progress(stderr, reporter->style.width, text);
}

void reporter_add_unsupported(Reporter *reporter, const char *text)
{
    if (document_add_once(&reporter->document, "unsupported", json_text(text)))
        reporter_remark(reporter, REMARK_ERROR, "%s", text);
}

void reporter_add_notice(Reporter *reporter, const char *text)
{
    if (document_add_once(&reporter->document, "notices", json_text(text)))
        reporter_remark(reporter, REMARK_NOTE, "%s", text);
}

void reporter_add_dropped_check(Reporter *reporter, const char *check, const char *reason)
{
    Arena arena = {0};
    json_t *dropped =
        json_pack("{s:o, s:o}", "check", json_text(check), "reason", json_text(reason));
    const char *phrase = phrase_dropped_check(&arena, dropped);
    if (document_add_once(&reporter->document, "dropped_checks", dropped))
        reporter_remark(reporter, REMARK_WARNING, "%s", phrase);
    arena_release(&arena);
}

json_t *reporter_add_finding(Reporter *reporter, json_t *finding)
{
    bool suppressed = suppressions_match(&reporter->suppressions, finding) ||
                      (reporter->options->ignore_api_errors &&
                       strcmp(text_at(finding, "kind"), "api-error") == 0);
    json_t *kept =
        document_add_finding(&reporter->document, suppressed ? "suppressed" : "findings", finding);
    if (!kept)
        reporter_add_notice(reporter,
                            "there are too many different findings; the rest are left out");
    return kept;
}

static json_t *finding_at(const Reporter *reporter, size_t index)
{
    return json_array_get(json_object_get(reporter->document.root, "findings"), index);
}

void reporter_print_findings(Reporter *reporter)
{
    uint64_t limit = reporter->options->print_limit;
    for (const json_t *finding; (finding = finding_at(reporter, reporter->printed));) {
        if (limit && reporter->printed >= limit)
            return;
        reporter->printed++;
        Piece piece;
        begin_piece(&piece);
        if (reporter->outputs.files[OUTPUT_LOG]) {
            fputs(LOG_MARK "Found ", piece.out);
            put_visible(piece.out, text_at(finding, "kind"), strlen(text_at(finding, "kind")));
            fputc('\n', piece.out);
        }
        render_text_finding(piece.out, &reporter->style, finding);
        end_piece(reporter, &piece);
    }
}

// A finding is printed when it first happens, so only the end can say how often it did.
static void remark_on_repeats(Reporter *reporter, Arena *arena)
{
    for (size_t i = 0; i < reporter->printed; i++) {
        const json_t *finding = finding_at(reporter, i);
        size_t processes = count_at(finding, "processes");
        if (number_at(finding, "count") > 1)
            reporter_remark(reporter, REMARK_NOTE, "the finding at %s (%s) was seen %lld times%s",
                            phrase_frame(arena, site_own_frame(finding_first_site(finding))),
                            text_at(finding, "kind"), number_at(finding, "count"),
                            processes > 1 ? arena_format(arena, ", in %zu processes", processes)
                                          : "");
    }
    size_t unprinted = count_at(reporter->document.root, "findings") - reporter->printed;
    if (unprinted)
        reporter_remark(reporter, REMARK_NOTE, "--print-limit left %s unprinted",
                        phrase_count(arena, (json_int_t)unprinted, "finding", "findings"));
}

static void remark_on_whole(Reporter *reporter, Arena *arena)
{
    const json_t *report = reporter->document.root;
    remark_on_repeats(reporter, arena);
    FOR_EACH_ITEM(entry, &reporter->suppressions.entries)
        if (!entry->used)
            reporter_remark(reporter, REMARK_WARNING, "%s: this suppression matched nothing",
                            entry->origin);
    const char *unchecked = phrase_unchecked_kernels(arena, report);
    if (unchecked)
        reporter_remark(reporter, REMARK_WARNING, "%s", unchecked);
    FOR_EACH_AT(run, report, "runs") {
        const char *ending = phrase_ending(arena, run);
        if (ending)
            reporter_remark(reporter, REMARK_NOTE, "%s", ending);
    }
}

// What --require-checked objects to, or NULL.
static const char *gap_in_checking(const json_t *report)
{
    const json_t *launches = json_object_get(report, "launches");
    if (number_at(launches, "unchecked"))
        return "a launch went unchecked";
    if (!number_at(launches, "checked"))
        return "no launch was checked";
    return count_at(report, "dropped_checks") ? "a check was dropped" : NULL;
}

static void print_totals(Reporter *reporter)
{
    const json_t *report = reporter->document.root;
    size_t errors = count_at(report, "findings") + count_at(report, "unsupported");
    Piece piece;
    begin_piece(&piece);
    if (reporter->outputs.files[OUTPUT_LOG])
        fprintf(piece.out, LOG_MARK "ERROR SUMMARY: %zu error%s\n", errors, errors == 1 ? "" : "s");
    render_text_totals(piece.out, &reporter->style, report);
    end_piece(reporter, &piece);
}

int reporter_finish(Reporter *reporter)
{
    const json_t *report = reporter->document.root;
    Arena arena = {0};
    remark_on_whole(reporter, &arena);
    arena_release(&arena);
    const char *gap = reporter->options->require_checked ? gap_in_checking(report) : NULL;
    if (gap)
        reporter_remark(reporter, REMARK_ERROR, "--require-checked: %s", gap);

    bool written = outputs_write(&reporter->outputs, report);
    print_totals(reporter);
    written &= outputs_close(&reporter->outputs) && !reporter->text_lost;

    bool failed = gap || !written || count_at(report, "unsupported");
    if (count_at(report, "findings") && (reporter->options->error_status || !failed))
        return reporter->options->error_status;
    return failed ? STATUS_CANNOT_CHECK : VERDICT_CLEAN;
}
