// The text report: what happened, where, why, and what to do.
#include <string.h>

#include "render/characters.h"
#include "render/phrases.h"
#include "render/render.h"

enum { MOST_CALLERS = 3, MOST_PROCESSES = 3, LONGEST_CODE = 160, NARROWEST_GUTTER = 5 };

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

// A label and a sentence, broken only at spaces.
static void put_sentence(Page *page, const char *label_color, const char *label, const char *color,
                         const char *text)
{
    size_t column = strlen(label), indent = strspn(label, " ") + 4;
    put_colored(page, label_color, label);
    begin_color(page, color);
    for (const char *word = text; *word;) {
        size_t spaces = strspn(word, " "), length = spaces + strcspn(word + spaces, " ");
        if (page->style->width && word != text && column + length > page->style->width) {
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

static void put_aside(Page *page, const char *text)
{
    put_sentence(page, BLUE, arena_format(&page->arena, "%*s = ", page->gutter, ""), PLAIN, text);
}

// The library function that the shown line calls, and the user's functions that led to it.
static void put_calls(Page *page, const json_t *site)
{
    size_t own = site_own_depth(site), callers = 0;
    FOR_EACH_AT(frame, site, "stack") {
        if (frame_index + 1 == own && *text_at(frame, "function")) {
            json_t *name = json_pack("{s:s}", "function", text_at(frame, "function"));
            put_aside(page,
                      arena_format(&page->arena, "inside %s", phrase_frame(&page->arena, name)));
            json_decref(name);
        }
        if (frame_index > own && !flag_at(frame, "library") && callers++ < MOST_CALLERS)
            put_aside(page, arena_format(&page->arena, "called from %s",
                                         phrase_frame(&page->arena, frame)));
    }
}

static void put_place(Page *page, const json_t *site)
{
    put_sentence(page, BLUE, "  --> ", PLAIN, phrase_site(&page->arena, site));
    const char *source = site_source_line(site);
    if (source)
        put_code(page, number_at(site_own_frame(site), "line"), source);
    if (site_shows_ptx(site))
        put_code(page, 0, text_at(site, "ptx"));
    put_calls(page, site);
}

static bool is_history(const json_t *finding, const json_t *site)
{
    return flag_at(site, "host") && !*text_at(site, "note") &&
           (site != finding_first_site(finding) || flag_at(site, "incidental"));
}

static void put_sites(Page *page, const json_t *finding)
{
    FOR_EACH_AT(site, finding, "sites") {
        if (is_history(finding, site))
            continue;
        const char *note = text_at(site, "note");
        if (site_index > 0)
            put_sentence(page, PLAIN, "  ", PLAIN,
                         *note ? note
                               : arena_format(&page->arena, "%s here", text_at(site, "role")));
        put_place(page, site);
        if (site_index == 0 && *note)
            put_aside(page, note);
    }
}

static void put_history(Page *page, const json_t *finding)
{
    const char *history = "";
    FOR_EACH_AT(site, finding, "sites") {
        if (!is_history(finding, site) || !count_at(site, "stack"))
            continue;
        const json_t *frame = site_own_frame(site);
        bool only_named = !number_at(frame, "line") && *text_at(frame, "function");
        history = arena_format(&page->arena, "%s%s%s %s %s", history, *history ? ", " : "",
                               text_at(site, "role"), only_named ? "in" : "at",
                               phrase_frame(&page->arena, frame));
    }
    if (*history)
        put_sentence(page, PLAIN, "  ", PLAIN, history);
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
        put_sentence(&page, PLAIN, "  ", PLAIN, text_of(note));
    put_history(&page, finding);
    put_processes(&page, finding);
    if (number_at(finding, "count") > 1)
        fprintf(out, "  seen %lld times\n", number_at(finding, "count"));
    if (*text_at(finding, "help"))
        put_sentence(&page, CYAN, "  help: ", PLAIN, text_at(finding, "help"));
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
