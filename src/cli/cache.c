// Chooses and makes the cache folder, and keeps its size in bounds.
#include "cli/cache.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "cli/folders.h"
#include "image/captured.h"

enum { SECONDS_A_DAY = 24 * 60 * 60 };
#define MOST_CACHED_BYTES (INT64_C(4) << 30)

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

// The clients' caches hold machine code whose PTX is only in ours, so all goes or nothing does.
static void empty_if_large(Arena *arena, const char *folder)
{
    const char *stamp = arena_format(arena, "%s/measured", folder);
    struct stat status;
    if (stat(stamp, &status) == 0 && labs(time(NULL) - status.st_mtime) < SECONDS_A_DAY)
        return;
    if (folder_size(folder) > MOST_CACHED_BYTES)
        empty_folder(folder);
    FILE *file = fopen(stamp, "we");
    if (file)
        fclose(file);
}

// Every run holds a shared lock on the folder, so none loses files that it is using.
static int enter(Arena *arena, const char *folder, bool may_empty)
{
    int lock = folder && make_folders(arena, folder) ? open(folder, O_RDONLY | O_CLOEXEC) : -1;
    if (lock < 0)
        return lock;
    if (may_empty && flock(lock, LOCK_EX | LOCK_NB) == 0)
        empty_if_large(arena, folder);
    flock(lock, LOCK_SH);
    return lock;
}

Cache cache_open(Arena *arena)
{
    // A chosen folder may hold other things of the user's, so it is never emptied.
    const char *chosen = path_in(arena, CACHE_VARIABLE, "");
    const char *folder = chosen ?: path_in(arena, "XDG_CACHE_HOME", "/warpsan")
                                ?: path_in(arena, "HOME", "/.cache/warpsan");
    Cache cache = {.lock = enter(arena, folder, !chosen)};
    cache.folder = prepare(arena, folder);
    if (cache.folder)
        return cache;
    char *pattern =
        path_in(arena, "TMPDIR", "/warpsan-XXXXXX") ?: arena_format(arena, "/tmp/warpsan-XXXXXX");
    cache.folder = prepare(arena, mkdtemp(pattern));
    cache.is_temporary = cache.folder;
    return cache;
}

void cache_close(const Cache *cache)
{
    if (cache->lock > 0)
        close(cache->lock);
    if (cache->is_temporary)
        remove_folder(cache->folder);
}
