// Both commands are ordinary runs of a program of warpsan's own; see src/standalone.
#include "cli/reproducing.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "cli/folders.h"
#include "cli/status.h"

static bool prepare_folder(Arena *arena, const char **folder)
{
    char path[PATH_MAX];
    if (!*folder)
        return true;
    const char *inside = arena_format(arena, "%s/.", *folder); // which a plain file does not have
    if (!make_folders(arena, inside) || !realpath(inside, path))
        return complain("cannot write to the folder %s: %s", *folder, strerror(errno));
    *folder = arena_string(arena, path, strlen(path));
    return true;
}

bool reproducing_prepare_folders(Arena *arena, Settings *chosen)
{
    return prepare_folder(arena, &chosen->capture_folder) &&
           prepare_folder(arena, &chosen->ptx_folder);
}

char **reproducing_command(Arena *arena, const char *libraries, const Options *options)
{
    char **words =
        ARENA_ARRAY(arena, char *, 3 + options->forwarded.count + options->operands.count);
    char **next = words;
    *next++ = arena_format(arena, "%s/warpsan-standalone", libraries);
    *next++ = options->command == COMMAND_REPLAY ? "replay" : "launch";
    FOR_EACH_ITEM(option, &options->forwarded)
        *next++ = *option;
    *next++ = "--";
    FOR_EACH_ITEM(operand, &options->operands)
        *next++ = *operand;
    return words;
}
