// Both come from the checked process as plain text, and are no part of a saved report.
#include "cli/live.h"

#include <stdlib.h>
#include <string.h>

#include "cli/sources.h"
#include "render/characters.h"
#include "render/phrases.h"
#include "report/channel.h"

// "copy.cu:24: a.data[0] = source[0];" for "24 /src/copy.cu".
static const char *quote_source(Arena *arena, const char *place)
{
    char *file;
    json_int_t line = strtoll(place, &file, 10);
    const char *path = source_tidy_path(arena, file + (*file == ' '));
    json_t *excerpt = source_excerpt(path, line);
    const char *code = text_of(json_array_get(json_object_get(excerpt, "lines"),
                                              (size_t)(line - number_at(excerpt, "first_line"))));
    code += strspn(code, " \t");
    const char *quote =
        arena_format(arena, "%s:%lld%s%s", short_path(path), line, *code ? ": " : "", code);
    json_decref(excerpt);
    return quote;
}

void live_print_trace(FILE *out, json_t *sources, const char *text)
{
    Arena arena = {0};
    char *rest = arena_format(&arena, "%s", text);
    for (const char *line; (line = strsep(&rest, "\n"));) {
        if (*line == *TRACE_SOURCE_MARK) {
            if (!json_object_get(sources, line))
                json_object_set_new_nocheck(sources, line,
                                            json_text(quote_source(&arena, line + 1)));
            line = text_at(sources, line);
        }
        size_t length = strlen(line);
        while (length && line[length - 1] == ' ')
            length--;
        put_visible(out, line, length);
        fputs(length ? "\n" : "", out);
    }
    arena_release(&arena);
}

void live_print_progress(FILE *out, size_t width, const char *text)
{
    static const char label[] = "warpsan: running for ";
    fputs("\r\033[K", out);
    if (!*text || width <= sizeof label)
        return;
    fputs(label, out);
    put_visible(out, text, LESSER(strlen(text), width - sizeof label));
    fputc('\r', out);
}
