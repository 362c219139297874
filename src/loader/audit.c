// The LD_AUDIT interface (see rtld-audit(7)): puts our libraries in the place of NVIDIA's.
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/settings.h"
#include "loader/compilers.h"
#include "loader/loader.h"

static const char *const runtimes[] = {"libcudart.so.11.0", "libcudart.so.12", "libcudart.so.13"};

static char folder[PATH_MAX]; // that this library is in
static char driver_path[PATH_MAX + 64];
static char runtime_paths[COUNT_OF(runtimes)][PATH_MAX + 64];

// The GPU engine stands in for the driver alone, and leaves NVIDIA's runtime as it is.
static bool replaces_runtime;

void *_Atomic library_entrance;

static bool choose_driver(const char *subfolder)
{
    snprintf(driver_path, sizeof driver_path, "%s/%.32s/libcuda.so.1", folder, subfolder);
    return access(driver_path, R_OK) == 0;
}

static bool has_avx2_level(void)
{
#ifdef __x86_64__
    __builtin_cpu_init();
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
#else
    return false;
#endif
}

EXPORTED unsigned la_version(unsigned version)
{
    Dl_info self;
    if (!dladdr(folder, &self) || !realpath(self.dli_fname, folder))
        return 0;
    *strrchr(folder, '/') = '\0';
    for (size_t at = 0; at < COUNT_OF(runtimes); at++)
        snprintf(runtime_paths[at], sizeof runtime_paths[at], "%s/%s", folder, runtimes[at]);
    const char *engine = getenv("WARPSAN_ENGINE"), *level = getenv("WARPSAN_LEVEL");
    replaces_runtime = !engine || strtol(engine, NULL, 10) == ENGINE_CPU;
    if (!replaces_runtime)
        choose_driver("gpu");
    else if (level && *level)
        choose_driver(level);
    else if (!has_avx2_level() || !choose_driver("avx2"))
        choose_driver("baseline");
    return LESSER(version, LAV_CURRENT);
}

// Whether `name` is `library`, or that with further version numbers.
static bool names_library(const char *name, const char *library)
{
    size_t length = strlen(library);
    return strncmp(name, library, length) == 0 && (name[length] == '\0' || name[length] == '.');
}

static bool is_ours(const char *path)
{
    return strncmp(path, folder, strlen(folder)) == 0 && path[strlen(folder)] == '/';
}

// Python wheels rename the libraries that they bundle, to libcudart-1a2b3c4d.so.12 and the like.
static char *runtime_for(const char *file)
{
    if (!names_library(file, "libcudart.so") && strncmp(file, "libcudart-", 10) != 0)
        return NULL;
    const char *version = strstr(file, ".so.");
    long major = version ? strtol(version + 4, NULL, 10) : 13;
    return runtime_paths[major <= 11 ? 0 : major == 12 ? 1 : 2];
}

// CUDA.jl warns of a runtime whose path does not look like that of its own, so there are links that
// do. The dynamic linker holds its lock, and copies the result.
static char *as_artifact(const char *runtime)
{
    static char path[PATH_MAX + 64];
    snprintf(path, sizeof path, "%s/artifacts/%.32s", folder, strrchr(runtime, '/') + 1);
    return path;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is glibc's
EXPORTED char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag)
{
    (void)cookie;
    if (flag != LA_SER_ORIG)
        return (char *)name;
    const char *file = strrchr(name, '/') ? strrchr(name, '/') + 1 : name;
    const char *real_driver = getenv(DRIVER_VARIABLE);
    if (names_library(file, "libcuda.so") && !(real_driver && strcmp(name, real_driver) == 0))
        return driver_path;
    char *runtime = replaces_runtime ? runtime_for(file) : NULL;
    if (runtime && strstr(name, "/artifacts/"))
        return as_artifact(runtime);
    return runtime ? runtime : (char *)name;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is glibc's
EXPORTED unsigned la_objopen(struct link_map *map, Lmid_t lmid, uintptr_t *cookie)
{
    (void)lmid;
    (void)cookie;
    if (!is_ours(map->l_name))
        static_tls_make_room(map->l_name);
    if (replaces_runtime && !is_ours(map->l_name))
        redirect_static_runtime(map, map->l_name[0] ? map->l_name : "/proc/self/exe");
    return compilers_notice(map, map->l_name);
}

void *load_library(void)
{
    void *library = dlmopen(LM_ID_BASE, driver_path, RTLD_NOW);
    library_entrance = library ? dlsym(library, "warpsan_enter") : NULL;
    if (!library_entrance) {
        // There is no way back: the function that was called has been overwritten.
        dprintf(STDERR_FILENO, "warpsan: cannot load its own library: %s\n", dlerror());
        _exit(125);
    }
    return library_entrance;
}
