// Finds, classifies and quotes source files.
#include "cli/sources.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/lines.h"
#include "clients/julia_files.h"
#include "render/characters.h"

enum { CONTEXT_LINES = 2, LONGEST_LINE = 400 };

const char *source_tidy_path(Arena *arena, const char *path)
{
    const char *name = basename(path);
    char folder[PATH_MAX];
    if (julia_is_library(path)) // Base's array.jl is not the one in this folder
        return path;
    if (!realpath(arena_format(arena, "%.*s.", (int)(name - path), path), folder) ||
        (*path != '/' && access(path, F_OK) != 0))
        return path;
    return arena_format(arena, "%s/%s", folder[1] ? folder : "", name);
}

static bool is_toolkit_folder(Arena *arena, const char *path, const char *end)
{
    return access(arena_format(arena, "%.*s/cuda_runtime.h", (int)(end - path), path), F_OK) == 0;
}

bool source_is_library(Arena *arena, const char *path)
{
    // By these marks a toolkit is known even on a machine that does not have it.
    static const char *const marks[] = {
        "/usr/include/", "/usr/lib/",       "/usr/local/cuda", "-linux/include/",  "/include/c++/",
        "/include/crt/", "/include/cccl/",  "/include/cub/",   "/include/thrust/", "/lib/clang/",
        "/lib/python3",  "/site-packages/", "<frozen ",        "/lib/warpsan/",
    };
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (strstr(path, marks[i]))
            return true;
    for (const char *at = path; (at = strstr(at, "/include/")); at++)
        if (is_toolkit_folder(arena, path, at + strlen("/include")))
            return true;
    return julia_is_library(path);
}

static void shorten(char *line)
{
    size_t end = LONGEST_LINE - strlen("...");
    while (end && (line[end] & 0xc0) == 0x80) // inside a character of UTF-8
        end--;
    memcpy(line + end, "...", sizeof "...");
}

json_t *source_excerpt(const char *path, json_int_t line)
{
    struct stat status;
    Lines lines;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !lines_open(&lines, path))
        return NULL;
    json_int_t first = GREATER(line - CONTEXT_LINES, 1);
    json_t *quoted = json_array();
    while (lines.number < line + CONTEXT_LINES && lines_next(&lines)) {
        if (lines.number < first)
            continue;
        if (lines.length > LONGEST_LINE)
            shorten(lines.text);
        json_array_append_new(quoted, json_text(lines.text));
    }
    json_t *excerpt =
        lines.number >= line ? json_pack("{s:I, s:O}", "first_line", first, "lines", quoted) : NULL;
    json_decref(quoted);
    lines_close(&lines);
    return excerpt;
}
