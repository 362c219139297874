// The mappings of this process, in the order of their addresses.
#pragma once

#include "base/arena.h"
#include "base/list.h"

typedef struct {
    uint64_t start, end;
    bool is_readable, is_writable;
    const char *name; // an absolute path, a name such as "[stack]", or ""
} HostMap;

typedef struct {
    LIST(HostMap) maps;
    Arena names;
} HostMaps;

// Empty if /proc cannot be read.
HostMaps host_maps_read(void);
void host_maps_release(HostMaps *all);

// NULL if nothing is mapped there.
const HostMap *host_map_at(const HostMaps *all, uint64_t address);
