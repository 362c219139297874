// A client passes on a string as it is or inside a template, so the line is looked for by its text,
// in the files that the finding's host stacks name and those beside them. Of several that have it,
// the one wins whose neighbors agree the longest.
#include "cli/embedded.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>

#include "base/list.h"
#include "cli/lines.h"
#include "cli/sources.h"
#include "image/captured.h"
#include "render/characters.h"
#include "render/document.h"

enum { LEAST_AGREEMENT = 8, MOST_FILES = 200, MOST_LINES = 50000 };

typedef LIST(const char *) Texts;

typedef struct {
    const char *file;
    size_t index;     // of the line
    size_t agreement; // in characters
    bool is_certain;
} Match;

// Without the white space around each, or the semicolon that templates add.
static Texts read_lines(Arena *arena, const char *path)
{
    Texts texts = {0};
    Lines lines;
    if (!lines_open(&lines, path))
        return texts;
    while (texts.count < MOST_LINES && lines_next(&lines)) {
        const char *start = lines.text + strspn(lines.text, " \t");
        size_t length = strlen(start);
        while (length && strchr(" \t;", start[length - 1]))
            length--;
        LIST_ADD(&texts, arena_string(arena, start, length));
    }
    lines_close(&lines);
    return texts;
}

// A string's first and last lines share theirs with a quote; the others stand alone.
static bool holds_line(const char *host, const char *line)
{
    if (!*line || strcmp(host, line) == 0)
        return !*line == !*host || strpbrk(host, "\"'");
    for (const char *at = host; (at = strstr(at, line)); at++) {
        const char *before = at, *after = at + strlen(line);
        while (before > host && strchr(" \t(", before[-1]))
            before--;
        after += strspn(after, " \t;)");
        if ((before == host || strchr("\"'", before[-1])) && strchr("\"'\\", *after))
            return true;
    }
    return false;
}

static size_t agreement_from(const Texts *host, size_t at, const Texts *source, size_t index,
                             size_t step)
{
    size_t agreement = 0;
    for (; at < host->count && index < source->count; at += step, index += step) {
        if (!holds_line(host->items[at], source->items[index]))
            break;
        agreement += strlen(source->items[index]);
    }
    return agreement;
}

static void search_file(Arena *arena, const char *path, const Texts *source, size_t index,
                        Match *best)
{
    Texts host = read_lines(arena, path);
    for (size_t at = 0; at < host.count; at++) {
        size_t agreement = agreement_from(&host, at, source, index, 1);
        if (agreement)
            agreement += agreement_from(&host, at - 1, source, index - 1, (size_t)-1);
        if (agreement > best->agreement)
            *best = (Match){path, at, agreement, agreement >= LEAST_AGREEMENT};
        else if (agreement == best->agreement)
            best->is_certain = false;
    }
    LIST_FREE(&host);
}

static bool has_text(const Texts *texts, const char *text)
{
    FOR_EACH_ITEM(known, texts)
        if (strcmp(*known, text) == 0)
            return true;
    return false;
}

static bool is_regular(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static void add_file(Texts *files, const char *path)
{
    if (files->count < MOST_FILES && is_regular(path) && !has_text(files, path))
        LIST_ADD(files, path);
}

static void add_siblings(Arena *arena, Texts *files, const char *path)
{
    const char *name = basename(path), *extension = strrchr(name, '.');
    const char *folder = arena_string(arena, path, (size_t)(name - path));
    DIR *entries = extension ? opendir(folder) : NULL;
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        const char *ending = strrchr(entry->d_name, '.');
        if (ending && strcmp(ending, extension) == 0)
            add_file(files, arena_format(arena, "%s%s", folder, entry->d_name));
    }
    closedir(entries);
}

static Match find_line(Arena *arena, const json_t *finding, const Texts *source, size_t index)
{
    Texts files = {0};
    FOR_EACH_AT(site, finding, "sites") {
        FOR_EACH_AT(frame, site, "stack")
            if (flag_at(site, "host") && !flag_at(frame, "library"))
                add_file(&files, text_at(frame, "file"));
    }
    size_t named = files.count;
    for (size_t at = 0; at < named; at++)
        add_siblings(arena, &files, files.items[at]);
    Match in_named = {0}, beside = {0};
    for (size_t at = 0; at < files.count; at++)
        search_file(arena, files.items[at], source, index, at < named ? &in_named : &beside);
    LIST_FREE(&files);
    return beside.agreement > in_named.agreement ? beside : in_named;
}

static void relocate(Arena *arena, const json_t *finding, json_t *site, json_t *frame)
{
    Texts source = read_lines(arena, text_at(frame, "file"));
    Match match = find_line(arena, finding, &source, (size_t)number_at(frame, "line") - 1);
    LIST_FREE(&source);
    if (!match.is_certain)
        return;
    json_int_t line = (json_int_t)match.index + 1;
    json_object_set_new(frame, "file", json_text(match.file));
    json_object_set_new(frame, "line", json_integer(line));
    json_object_del(frame, "column");
    if (site_own_frame(site) == frame)
        json_object_set_new(site, "excerpt", source_excerpt(match.file, line));
}

void embedded_relocate(Arena *arena, json_t *finding)
{
    const char *kept = arena_format(arena, "%s/" KEPT_SOURCES "/", getenv(CACHE_VARIABLE) ?: "");
    FOR_EACH_AT(site, finding, "sites") {
        FOR_EACH_AT(frame, site, "stack")
            if (strncmp(text_at(frame, "file"), kept, strlen(kept)) == 0)
                relocate(arena, finding, site, frame);
    }
}
