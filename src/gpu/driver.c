// Opens the real driver, and recognizes its memory.
#include "gpu/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/host_maps.h"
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
    HostMaps all = host_maps_read();
    const HostMap *map = host_map_at(&all, address);
    bool is_mapped = map && (!map->is_readable || strstr(map->name, "/dev/nvidia") == map->name ||
                             strstr(map->name, "/dev/zero") == map->name);
    host_maps_release(&all);
    return is_mapped;
}
