// CUDA.jl chooses a CUDA toolkit when it is precompiled, by asking the driver. So what Julia
// precompiles under warpsan goes to a depot of our own, in front of the user's.
#include "cli/julia.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/mangling.h"
#include "base/map.h"
#include "cli/folders.h"

// Julia looks for these in the first depot only, or installs into it.
static const char *const shared_folders[] = {"artifacts",    "clones", "config",   "dev",
                                             "environments", "logs",   "packages", "registries"};

// Precompiled with no driver, CUDA.jl has chosen no toolkit and does not work. A preference for one
// has it precompiled again. The user's own preferences come first.
static const char toolkit_preference[] =
    "[extras]\n"
    "CUDA_Runtime_jll = \"76a88914-d11a-5bdc-97e0-2f5a05c973a2\"\n"
    "[preferences.CUDA_Runtime_jll]\n"
    "version = \"12.8\"\n";

// As a value for JULIA_DEPOT_PATH that names the user's own depot first; NULL if there is none.
static const char *user_depots(Arena *arena)
{
    const char *chosen = getenv("JULIA_DEPOT_PATH"), *home = getenv("HOME");
    if (chosen && *chosen != ':')
        return *chosen ? chosen : NULL;
    const char *usual = arena_format(arena, "%s/.julia", home ? home : "");
    if (!chosen && access(usual, F_OK) != 0)
        return NULL;
    return arena_format(arena, "%s:%s", usual, chosen ? chosen : "");
}

static void link_shared_folders(Arena *arena, const char *depot, const char *user_depot)
{
    for (size_t at = 0; at < COUNT_OF(shared_folders); at++) {
        char *target = realpath(arena_format(arena, "%s/%s", user_depot, shared_folders[at]), NULL);
        if (target) // an earlier run may have made the link
            (void)!symlink(target, arena_format(arena, "%s/%s", depot, shared_folders[at]));
        free(target);
    }
}

static bool has_nvidia_driver(void)
{
    return access("/dev/nvidiactl", F_OK) == 0 ||
           access("/usr/lib/wsl/lib/libcuda.so.1", F_OK) == 0;
}

static void prefer_toolkit(Arena *arena, const char *depot)
{
    const char *project = arena_format(arena, "%s/Project.toml", depot);
    const char *draft = arena_format(arena, "%s.%d", project, getpid());
    const char *chosen = getenv("JULIA_LOAD_PATH");
    FILE *file = chosen && !*chosen ? NULL : fopen(draft, "we");
    if (!file)
        return;
    fputs(toolkit_preference, file);
    if (fclose(file) == 0 && rename(draft, project) == 0)
        setenv("JULIA_LOAD_PATH", arena_format(arena, "%s:%s", chosen ? chosen : "", project),
               true);
}

void julia_prepare_environment(Arena *arena, const char *cache)
{
    // Otherwise CUDA.jl may load a driver of its own.
    setenv("JULIA_CUDA_USE_COMPAT", "false", true);
    const char *depots = user_depots(arena);
    if (!depots || !cache || strchr(cache, ':'))
        return;
    const char *user_depot = arena_string(arena, depots, strcspn(depots, ":"));
    const char *folder = arena_format(arena, "%s/julia/", cache);
    const char *depot =
        arena_format(arena, "%s%016" PRIx64, folder, hash_bytes(user_depot, strlen(user_depot), 0));
    bool is_nested = strncmp(user_depot, folder, strlen(folder)) == 0;
    if (is_nested || !make_folders(arena, depot))
        return;
    link_shared_folders(arena, depot, user_depot);
    setenv("JULIA_DEPOT_PATH", arena_format(arena, "%s:%s", depot, depots), true);
    if (!has_nvidia_driver())
        prefer_toolkit(arena, depot);
}

// CUDA.jl turns all but letters and digits into underscores. The last is nearly always a !.
static const char *as_written(Arena *arena, const char *start, size_t length)
{
    char *name = arena_string(arena, start, length);
    if (length > 1 && name[length - 1] == '_')
        name[length - 1] = '!';
    return name;
}

const char *julia_function_name(Arena *arena, const char *name)
{
    if (fnmatch("julia_?*_[1-9][0-9]+([0-9])", name, FNM_EXTMATCH) == 0) {
        name += strlen("julia_");
        return as_written(arena, name, (size_t)(strrchr(name, '_') - name));
    }
    if (fnmatch("_Z[1-9]*13CuDeviceArrayI*", name, 0) != 0)
        return NULL;
    name += strlen("_Z");
    MangledWord word = mangled_word(&name);
    // KernelAbstractions puts this before the name of a @kernel function.
    size_t prefix = strlen("gpu_");
    if (word.length <= prefix || fnmatch("gpu_*16CompilerMetadataI*", word.text, 0) != 0)
        prefix = 0;
    return as_written(arena, word.text + prefix, word.length - prefix);
}
