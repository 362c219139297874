// Chooses and makes the cache folder.
#include "cli/cache.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "image/captured.h"

enum { MOST_OPEN_FOLDERS = 16 };

bool make_folders(Arena *arena, const char *path)
{
    char *prefix = arena_format(arena, "%s/", path);
    for (char *slash = prefix; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(prefix, 0700);
        *slash = '/';
    }
    return access(prefix, W_OK | X_OK) == 0;
}

// NULL if the variable is unset or empty.
static char *path_in(Arena *arena, const char *variable, const char *rest)
{
    const char *folder = getenv(variable);
    return folder && *folder ? arena_format(arena, "%s%s", folder, rest) : NULL;
}

static const char *prepare(Arena *arena, const char *folder)
{
    char path[PATH_MAX];
    if (!folder || !make_folders(arena, arena_format(arena, "%s/ptx", folder)) ||
        !make_folders(arena, arena_format(arena, "%s/" KEPT_SOURCES, folder)) ||
        !realpath(folder, path))
        return NULL;
    setenv(CACHE_VARIABLE, path, true);
    return arena_string(arena, path, strlen(path));
}

Cache cache_open(Arena *arena)
{
    const char *folder = prepare(arena, path_in(arena, CACHE_VARIABLE, "")
                                            ?: path_in(arena, "XDG_CACHE_HOME", "/warpsan")
                                            ?: path_in(arena, "HOME", "/.cache/warpsan"));
    if (folder)
        return (Cache){folder, false};
    char *pattern =
        path_in(arena, "TMPDIR", "/warpsan-XXXXXX") ?: arena_format(arena, "/tmp/warpsan-XXXXXX");
    folder = prepare(arena, mkdtemp(pattern));
    return (Cache){folder, folder != NULL};
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status;
    (void)type;
    (void)walk;
    remove(path);
    return 0;
}

void cache_close(const Cache *cache)
{
    if (cache->is_temporary)
        nftw(cache->folder, remove_entry, MOST_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
