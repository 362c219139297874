// LD_AUDIT, GLIBC_TUNABLES and the settings.
#include "cli/environment.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/status.h"

#define LOADER "libwarpsan-loader.so"

const char *environment_find_libraries(Arena *arena)
{
    char path[PATH_MAX];
    if (!realpath("/proc/self/exe", path)) {
        complain("cannot tell where warpsan is installed: /proc/self/exe: %s", strerror(errno));
        return NULL;
    }
    const char *folder =
        arena_format(arena, "%.*s../lib/warpsan", (int)(basename(path) - path), path);
    if (access(arena_format(arena, "%s/" LOADER, folder), R_OK) != 0 || !realpath(folder, path)) {
        complain("cannot read %s/" LOADER ": %s; keep bin/ and lib/ together", folder,
                 strerror(errno));
        return NULL;
    }
    if (strchr(path, ':')) {
        complain("LD_AUDIT cannot name %s, which has a colon in it; move warpsan", path);
        return NULL;
    }
    return arena_string(arena, path, strlen(path));
}

// Keeps the entries of a colon-separated variable, but for those of an outer warpsan.
static void put_first(Arena *arena, const char *variable, const char *entry, const char *own_mark)
{
    const char *present = getenv(variable), *value = entry;
    char *rest = arena_format(arena, "%s", present ? present : "");
    for (const char *other; (other = strsep(&rest, ":"));)
        if (*other && !strstr(other, own_mark))
            value = arena_format(arena, "%s:%s", value, other);
    setenv(variable, value, true);
}

void environment_prepare(Arena *arena, const char *libraries, const Settings *chosen)
{
    put_first(arena, "LD_AUDIT", arena_format(arena, "%s/" LOADER, libraries), "/" LOADER);
    const char *reserve = arena_format(arena, STATIC_TLS_TUNABLE "%d", STATIC_TLS_RESERVE);
    put_first(arena, "GLIBC_TUNABLES", reserve, reserve);
    if (chosen->engine == ENGINE_CPU) // a profiler's own choice stays
        setenv("NVTX_INJECTION64_PATH", "libcuda.so.1", false);
    settings_export(chosen);
}
