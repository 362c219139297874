// Opens the real driver, and recognizes its memory.
#include "gpu/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/settings.h"
#include "report/channel.h"

static const char *const names[ENTRY_COUNT] = {
#define ENTRY(name) #name,
#include "driver_entries.def"
#undef ENTRY
};

static void *functions[ENTRY_COUNT];

static void open_driver(void)
{
    const char *path = getenv(DRIVER_VARIABLE);
    void *library = path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    if (!library)
        report_unsupported("the GPU engine cannot load the CUDA driver: %s",
                           path ? dlerror()
                                : DRIVER_VARIABLE " has been removed from the environment");
    for (unsigned entry = 0; library && entry < ENTRY_COUNT; entry++)
        functions[entry] = dlsym(library, names[entry]);
}

const char *driver_name(unsigned entry)
{
    return names[entry];
}

void *driver_function(unsigned entry)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_driver);
    return functions[entry];
}

static CUresult refuse(void)
{
    return CUDA_ERROR_NOT_SUPPORTED;
}

void *driver_function_or_refusal(unsigned entry)
{
    return driver_function(entry) ?: (void *)refuse;
}

// Device addresses are reserved in the process as inaccessible pages. Pinned and managed memory is
// mapped from device files.
bool driver_has_mapped(uint64_t address)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    bool is_mapped = false;
    char *line = NULL;
    for (size_t capacity = 0; maps && !is_mapped && getline(&line, &capacity, maps) > 0;) {
        char *rest;
        uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
        is_mapped = address >= start && address < end &&
                    (rest[1] != 'r' || strstr(rest, " /dev/nvidia") || strstr(rest, " /dev/zero"));
    }
    free(line);
    if (maps)
        fclose(maps);
    return is_mapped;
}
