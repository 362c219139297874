// Asks the driver for a GPU before the program starts.
#include "cli/gpu.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/settings.h"
#include "cli/status.h"

#define WAY_ROUND "leave out --engine gpu to run the kernels on the CPU"

// Contexts have had ids since this version.
enum { OLDEST_DRIVER = 12000 };

// Writes the driver's path, or complains.
static void probe_driver(int output)
{
    const char *chosen = getenv(DRIVER_VARIABLE);
    void *driver = dlopen(chosen && *chosen ? chosen : "libcuda.so.1", RTLD_NOW);
    int (*initialize)(unsigned) = driver ? dlsym(driver, "cuInit") : NULL;
    int (*get_version)(int *) = driver ? dlsym(driver, "cuDriverGetVersion") : NULL;
    struct link_map *object;
    int error, version = 0;
    if (!initialize || !get_version || dlinfo(driver, RTLD_DI_LINKMAP, &object) != 0)
        complain("--engine gpu needs NVIDIA's driver, which is not installed (%s); " WAY_ROUND,
                 dlerror());
    else if ((error = initialize(0)))
        complain("--engine gpu needs a GPU, and NVIDIA's driver finds none that it can use (cuInit "
                 "returns %d); " WAY_ROUND,
                 error);
    else if (get_version(&version) || version < OLDEST_DRIVER)
        complain("--engine gpu needs a driver for CUDA 12.0 or later; " WAY_ROUND);
    else
        dprintf(output, "%s", realpath(object->l_name, (char[PATH_MAX]){0}) ?: object->l_name);
}

// In a process of its own, since the driver starts threads and takes over signals.
static bool find_driver(void)
{
    int ends[2];
    pid_t child = pipe(ends) == 0 ? fork() : -1;
    if (child < 0) {
        complain("cannot start a process to look for the GPU");
        return false;
    }
    if (child == 0) {
        probe_driver(ends[1]);
        _exit(0);
    }
    close(ends[1]);
    char path[PATH_MAX] = "";
    int status = 0;
    bool is_found = read(ends[0], path, sizeof path - 1) > 0;
    close(ends[0]);
    waitpid(child, &status, 0);
    if (is_found)
        setenv(DRIVER_VARIABLE, path, true);
    else if (WIFSIGNALED(status))
        complain("NVIDIA's driver crashes when it starts; " WAY_ROUND);
    return is_found;
}

bool gpu_is_usable(const Settings *chosen)
{
    if (!chosen->keep_going && !chosen->counts_instructions)
        return find_driver();
    complain("the GPU engine cannot run with %s; " WAY_ROUND,
             chosen->keep_going ? "--keep-going" : "--count-instructions");
    return false;
}

// The driver keeps what it compiles from PTX on disk, by the text.
void gpu_prepare(Arena *arena, const char *cache)
{
    if (cache)
        setenv("CUDA_CACHE_PATH", arena_format(arena, "%s/gpu", cache), true);
}
