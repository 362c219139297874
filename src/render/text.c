// The text report: what happened, where, why, and what to do.
#include <string.h>

#include "render/characters.h"
#include "render/phrases.h"
#include "render/render.h"

enum { MOST_CALLERS = 3, MOST_PROCESSES = 3, LONGEST_CODE = 160, NARROWEST_GUTTER = 5 };
enum { PROSE_WIDTH = 100, HANGING_INDENT = 2 };

#define PLAIN ""
#define BOLD "\033[1m"
#define RED "\033[1;31m"
#define GREEN "\033[1;32m"
#define YELLOW "\033[1;33m"
#define BLUE "\033[1;34m"
#define CYAN "\033[1;36m"
#define RESET "\033[0m"

typedef struct {
    FILE *out;
    const TextStyle *style;
    Arena arena;
    int gutter; // the width of line numbers
} Page;

static void begin_color(Page *page, const char *color)
{
    if (page->style->color)
        fputs(color, page->out);
}

static void end_color(Page *page, const char *color)
{
    if (page->style->color && *color)
        fputs(RESET, page->out);
}

static void put_colored(Page *page, const char *color, const char *text)
{
    begin_color(page, color);
    put_visible(page->out, text, strlen(text));
    end_color(page, color);
}

// Ends a line that has reached `column`, breaking it only at spaces. A width of 0 never breaks it.
static void put_words(Page *page, const char *color, const char *text, size_t column, size_t indent,
                      size_t width)
{
    begin_color(page, color);
    for (const char *word = text; *word;) {
        size_t spaces = strspn(word, " "), length = spaces + strcspn(word + spaces, " ");
        if (width && word != text && column + length > width) {
            fprintf(page->out, "\n%*s", (int)indent, "");
            column = indent;
            word += spaces;
            length -= spaces;
        }
        put_visible(page->out, word, length);
        column += length;
        word += length;
    }
    end_color(page, color);
    fputc('\n', page->out);
}

// What people search logs for stays on one line, unless a terminal would break it within a word.
// Every place is put this way, so that a report's layout does not depend on where the source is.
static void put_sentence(Page *page, const char *label_color, const char *label, const char *color,
                         const char *text)
{
    put_colored(page, label_color, label);
    put_words(page, color, text, strlen(label), strspn(label, " ") + 4, page->style->width);
}

static size_t prose_width(const Page *page)
{
    return page->style->width ? LESSER(page->style->width, PROSE_WIDTH) : PROSE_WIDTH;
}

// An explanation. Its further lines start below its first word, or further in if it has no label.
static void put_prose(Page *page, const char *label_color, const char *label, const char *text)
{
    size_t column = strlen(label);
    put_colored(page, label_color, label);
    put_words(page, PLAIN, text, column, column + (label[strspn(label, " ")] ? 0 : HANGING_INDENT),
              prose_width(page));
}

static void put_code(Page *page, json_int_t line, const char *code)
{
    const char *number = line ? arena_format(&page->arena, "%lld", line) : "";
    put_colored(page, BLUE, arena_format(&page->arena, "%*s |", page->gutter, number));
    code += strspn(code, " \t");
    size_t length = strlen(code);
    if (length > LONGEST_CODE)
        length = LONGEST_CODE + strcspn(code + LONGEST_CODE, " ");
    fputs("   ", page->out);
    put_visible(page->out, code, length);
    fputs(code[length] ? " ...\n" : "\n", page->out);
}

static const char *aside_label(Page *page)
{
    return arena_format(&page->arena, "%*s = ", page->gutter, "");
}

// The library function that the shown line calls, or NULL.
static const char *callee_of(Page *page, const json_t *site)
{
    const json_t *frame = json_array_get(json_object_get(site, "stack"), site_own_depth(site) - 1);
    if (!*text_at(frame, "function"))
        return NULL;
    json_t *name = json_pack("{s:s}", "function", text_at(frame, "function"));
    const char *phrase = arena_format(&page->arena, "inside %s", phrase_frame(&page->arena, name));
    json_decref(name);
    return phrase;
}

typedef struct {
    const char *lines[1 + MOST_CALLERS];
    size_t count;
} Calls;

// What the shown line calls, and the user's functions that led to it.
static Calls calls_of(Page *page, const json_t *site)
{
    Calls calls = {.lines = {callee_of(page, site)}};
    calls.count = calls.lines[0] != NULL;
    size_t own = site_own_depth(site), callers = 0;
    FOR_EACH_AT(frame, site, "stack")
        if (frame_index > own && !flag_at(frame, "library") && callers++ < MOST_CALLERS)
            calls.lines[calls.count++] =
                arena_format(&page->arena, "called from %s", phrase_frame(&page->arena, frame));
    return calls;
}

static bool are_same_calls(Calls one, Calls other)
{
    for (size_t at = 0; at < LESSER(one.count, other.count); at++)
        if (strcmp(one.lines[at], other.lines[at]) != 0)
            return false;
    return one.count == other.count;
}

static bool is_same_line(Page *page, const json_t *site, const json_t *other)
{
    const json_t *frame = site_own_frame(site);
    return site_source_line(site) && site_source_line(other) &&
           strcmp(phrase_frame(&page->arena, frame),
                  phrase_frame(&page->arena, site_own_frame(other))) == 0;
}

// Leaves out what `previous`, the site above it, has just shown.
static void put_place(Page *page, const json_t *site, const json_t *previous)
{
    bool repeats = is_same_line(page, site, previous);
    put_sentence(
        page, BLUE, "  --> ", PLAIN,
        repeats ? arena_format(&page->arena, "the same line%s", phrase_thread(&page->arena, site))
                : phrase_site(&page->arena, site));
    const char *source = site_source_line(site);
    if (source && !repeats)
        put_code(page, number_at(site_own_frame(site), "line"), source);
    if (site_shows_ptx(site))
        put_code(page, 0, text_at(site, "ptx"));
    Calls calls = calls_of(page, site);
    if (!repeats || !are_same_calls(calls, calls_of(page, previous)))
        for (size_t at = 0; at < calls.count; at++)
            put_sentence(page, BLUE, aside_label(page), PLAIN, calls.lines[at]);
}

static bool is_history(const json_t *finding, const json_t *site)
{
    return flag_at(site, "host") && !*text_at(site, "note") &&
           (site != finding_first_site(finding) || flag_at(site, "incidental"));
}

// The message introduces the first site, and its own note each of the others.
static void put_sites(Page *page, const json_t *finding)
{
    const json_t *previous = NULL;
    FOR_EACH_AT(site, finding, "sites") {
        if (is_history(finding, site) ||
            (flag_at(site, "host") && !count_at(site, "stack") && !*text_at(site, "note")))
            continue;
        const char *note = text_at(site, "note");
        if (site_index > 0)
            put_prose(page, PLAIN, "  ",
                      *note ? arena_format(&page->arena, "%s:", note)
                            : arena_format(&page->arena, "%s here:", text_at(site, "role")));
        put_place(page, site, previous);
        previous = site;
        if (site_index == 0 && *note)
            put_prose(page, BLUE, aside_label(page), note);
    }
}

static void put_history(Page *page, const json_t *finding)
{
    FOR_EACH_AT(site, finding, "sites") {
        if (!is_history(finding, site) || !count_at(site, "stack"))
            continue;
        const json_t *frame = site_own_frame(site);
        bool only_named = !number_at(frame, "line") && *text_at(frame, "function");
        put_sentence(page, PLAIN, "  ", PLAIN,
                     arena_format(&page->arena, "%s %s %s", text_at(site, "role"),
                                  only_named ? "in" : "at", phrase_frame(&page->arena, frame)));
    }
}

static void put_processes(Page *page, const json_t *finding)
{
    size_t count = count_at(finding, "processes");
    FOR_EACH_AT(process, finding, "processes") {
        if (process_index == MOST_PROCESSES) {
            fprintf(page->out, "  and in %zu more\n", count - MOST_PROCESSES);
            return;
        }
        if (page->style->name_processes || count > 1 || flag_at(process, "child") ||
            json_object_get(process, "rank"))
            put_sentence(page, PLAIN, "  in ", PLAIN, phrase_process(&page->arena, process));
    }
}

static int gutter_width(const json_t *finding)
{
    int width = NARROWEST_GUTTER;
    FOR_EACH_AT(site, finding, "sites") {
        int digits = snprintf(NULL, 0, "%lld", number_at(site_own_frame(site), "line"));
        width = GREATER(width, digits + 1);
    }
    return width;
}

void render_text_finding(FILE *out, const TextStyle *style, const json_t *finding)
{
    Page page = {.out = out, .style = style, .gutter = gutter_width(finding)};
    put_sentence(&page, RED, arena_format(&page.arena, "error[%s]: ", text_at(finding, "kind")),
                 BOLD, text_at(finding, "message"));
    put_sites(&page, finding);
    FOR_EACH_AT(note, finding, "notes")
        put_prose(&page, PLAIN, "  ", text_of(note));
    put_history(&page, finding);
    put_processes(&page, finding);
    if (*text_at(finding, "help"))
        put_prose(&page, CYAN, "  help: ", text_at(finding, "help"));
    fputc('\n', out);
    arena_release(&page.arena);
}

void render_text_remark(FILE *out, const TextStyle *style, RemarkLevel level, const char *text)
{
    static const struct {
        const char *color, *label;
    } levels[] = {
        [REMARK_ERROR] = {RED, "warpsan: error: "},
        [REMARK_WARNING] = {YELLOW, "warpsan: warning: "},
        [REMARK_NOTE] = {CYAN, "warpsan: note: "},
    };
    Page page = {.out = out, .style = style};
    put_sentence(&page, levels[level].color, levels[level].label, PLAIN, text);
}

void render_text_totals(FILE *out, const TextStyle *style, const json_t *report)
{
    const json_t *launches = json_object_get(report, "launches");
    bool thorough = number_at(launches, "checked") && !number_at(launches, "unchecked") &&
                    !count_at(report, "unsupported") && !count_at(report, "dropped_checks");
    Page page = {.out = out, .style = style};
    put_colored(&page, count_at(report, "findings") ? RED : thorough ? GREEN : YELLOW, "warpsan: ");
    put_colored(&page, BOLD, phrase_totals(&page.arena, report));
    fputc('\n', out);
    arena_release(&page.arena);
}
