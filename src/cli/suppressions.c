// Reads, matches and writes suppressions: KIND [kernel=NAME] [function=NAME] [source=PATH[:LINE]]
#include "cli/suppressions.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "base/mangling.h"
#include "cli/lines.h"
#include "cli/names.h"
#include "cli/status.h"
#include "render/characters.h"
#include "render/phrases.h"
#include "report/finding.h"

#define BLANKS " \t"

// Reads up to a blank outside double quotes, as a pattern in which only `*` is special, and a
// backslash makes the next character plain. NULL if a quote stays open.
static char *read_pattern(Arena *arena, const char **cursor)
{
    const char *at = *cursor;
    char *pattern = arena_allocate(arena, 2 * strlen(at) + 1), *end = pattern;
    bool quoted = false;
    for (; *at && (quoted || !strchr(BLANKS, *at)); at++) {
        if (*at == '"') {
            quoted = !quoted;
            continue;
        }
        bool escaped = *at == '\\' && at[1];
        at += escaped;
        if (strchr("?[\\", *at) || (escaped && *at == '*'))
            *end++ = '\\';
        *end++ = *at;
    }
    *cursor = at + strspn(at, BLANKS);
    return quoted ? NULL : pattern;
}

static bool matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, 0) == 0;
}

static bool names_a_kind(const char *pattern)
{
    for (FindingKind kind = 0; kind < FINDING_KIND_COUNT; kind++)
        if (matches(pattern, finding_kind_name(kind)))
            return true;
    return false;
}

static void split_off_line(Suppression *entry, char *source)
{
    char *colon = strrchr(source, ':');
    if (colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")]) {
        entry->line = strtoll(colon + 1, NULL, 10);
        *colon = '\0';
    }
}

static bool parse_condition(Suppression *entry, char *word)
{
    char *value = strchrnul(word, '=');
    if (*value)
        *value++ = '\0';
    const char **field = strcmp(word, "kernel") == 0     ? &entry->kernel
                         : strcmp(word, "function") == 0 ? &entry->function
                         : strcmp(word, "source") == 0   ? &entry->source
                                                         : NULL;
    if (!field)
        return complain("%s: expected kernel=, function= or source=, not `%s`", entry->origin,
                        word);
    if (*field || !*value)
        return complain("%s: %s= needs exactly one value", entry->origin, word);
    if (field == &entry->source)
        split_off_line(entry, value);
    *field = value;
    return true;
}

static bool parse_entry(Suppressions *suppressions, const char *origin, const char *text)
{
    Suppression entry = {.origin = origin};
    for (text += strspn(text, BLANKS); *text && *text != '#';) {
        char *word = read_pattern(&suppressions->arena, &text);
        if (!word)
            return complain("%s: a quote is not closed", origin);
        if (entry.kind) {
            if (!parse_condition(&entry, word))
                return false;
        } else if (names_a_kind(word)) {
            entry.kind = word;
        } else {
            return complain("%s: a line starts with a kind of finding or *, not `%s`", origin,
                            word);
        }
    }
    if (entry.kind)
        LIST_ADD(&suppressions->entries, entry);
    return true;
}

bool suppressions_read(Suppressions *suppressions, const char *path)
{
    Lines lines;
    if (!lines_open(&lines, path))
        return complain("cannot read %s: %s", path, strerror(errno));
    bool valid = true;
    while (valid && lines_next(&lines)) {
        const char *origin = arena_format(&suppressions->arena, "%s:%lld", path, lines.number);
        if (lines.length > LINE_CAPACITY)
            valid = complain("%s: the line is longer than %d bytes", origin, LINE_CAPACITY);
        else if (strlen(lines.text) != lines.length)
            valid = complain("%s: this is not UTF-8 text; save the file as UTF-8", origin);
        else
            valid = parse_entry(suppressions, origin, lines.text);
    }
    if (!lines_close(&lines))
        return complain("cannot read %s: %s", path, strerror(errno));
    return valid;
}

void suppressions_release(Suppressions *suppressions)
{
    LIST_FREE(&suppressions->entries);
    arena_release(&suppressions->arena);
}

// A template's name stands for all its instances, and a class template's for all their members.
// A static name of a program built with -rdc has two spellings, and a report of version 0.1.0 has
// the symbol in place of the name.
static bool matches_name(const char *pattern, const char *name, const char *symbol)
{
    Arena arena = {0};
    if (without_static_prefix(name) != name) {
        symbol = name;
        name = demangle(&arena, symbol);
    }
    bool found = (*name && matches(pattern, name)) || (*symbol && matches(pattern, symbol));
    if (!found && strchr(name, '<'))
        found = matches(pattern, replace_template_arguments(&arena, name, "")) ||
                matches(pattern, arena_string(&arena, name, strcspn(name, "<")));
    arena_release(&arena);
    return found;
}

// The pattern may leave out any leading folders, so that it holds in every checkout.
static bool matches_path(const char *pattern, const char *path)
{
    if (strncmp(pattern, "./", 2) == 0)
        pattern += 2;
    for (const char *tail = path; *tail; tail++)
        if ((tail == path || tail[-1] == '/') && matches(pattern, tail))
            return true;
    return false;
}

static bool matches_frame(const Suppression *entry, const json_t *frame)
{
    return (!entry->function ||
            matches_name(entry->function, text_at(frame, "function"), text_at(frame, "symbol"))) &&
           (!entry->source || matches_path(entry->source, text_at(frame, "file"))) &&
           (!entry->line || entry->line == number_at(frame, "line"));
}

static bool matches_finding(const Suppression *entry, const json_t *finding)
{
    if (!matches(entry->kind, text_at(finding, "kind")) ||
        (entry->kernel && !matches_name(entry->kernel, text_at(finding, "kernel"),
                                        text_at(finding, "kernel_symbol"))))
        return false;
    FOR_EACH_AT(site, finding, "sites")
        FOR_EACH_AT(frame, site, "stack")
            if (!flag_at(site, "incidental") && matches_frame(entry, frame))
                return true;
    return !entry->function && !entry->source;
}

bool suppressions_match(Suppressions *suppressions, const json_t *finding)
{
    bool found = false;
    FOR_EACH_ITEM(entry, &suppressions->entries) {
        if (matches_finding(entry, finding))
            found = entry->used = true;
    }
    return found;
}

static void write_condition(FILE *out, const char *key, const char *value)
{
    if (!*value)
        return;
    const char *quote = strpbrk(value, BLANKS) ? "\"" : "";
    fprintf(out, " %s=%s", key, quote);
    for (; *value; value++) {
        if (strchr("\"\\*", *value))
            fputc('\\', out);
        fputc(iscntrl((unsigned char)*value) ? '*' : *value, out);
    }
    fputs(quote, out);
}

// By function rather than by line, which the next edit would move; and not by kernel where there is
// a function, since other kernels' repeats are merged into the finding without their names.
static char *entry_for(const json_t *finding)
{
    const json_t *frame = NULL;
    FOR_EACH_AT(site, finding, "sites")
        if (!frame && !flag_at(site, "incidental"))
            frame = site_own_frame(site);
    Arena arena = {0};
    const char *function = text_at(frame, "function"), *path = short_path(text_at(frame, "file"));
    const char *name = replace_template_arguments(&arena, function, "");
    char *entry;
    size_t size;
    FILE *out = open_memstream(&entry, &size);
    put_visible(out, text_at(finding, "kind"), strlen(text_at(finding, "kind")));
    write_condition(out, *name ? "function" : "kernel", *name ? name : text_at(finding, "kernel"));
    write_condition(out, "source", *path == '/' ? basename(path) : path);
    fclose(out);
    arena_release(&arena);
    return entry;
}

void suppressions_write(FILE *out, const json_t *report)
{
    static const char *const lists[] = {"suppressed", "findings"};
    json_t *written = json_object();
    fputs("# KIND [kernel=NAME] [function=NAME] [source=PATH[:LINE]]; * matches any text\n", out);
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        FOR_EACH_AT(finding, report, lists[i]) {
            char *entry = entry_for(finding);
            if (!json_object_get(written, entry)) {
                json_object_set_new(written, entry, json_true());
                fputs("\n# ", out);
                put_visible(out, text_at(finding, "message"), strlen(text_at(finding, "message")));
                fprintf(out, "\n%s\n", entry);
            }
            free(entry);
        }
    }
    json_decref(written);
}
