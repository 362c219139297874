// Reads /proc/self/maps; see proc(5).
#include "base/host_maps.h"

#include <stdio.h>
#include <string.h>

HostMaps host_maps_read(void)
{
    HostMaps all = {0};
    FILE *file = fopen("/proc/self/maps", "re");
    if (!file)
        return all;
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
        char *rest;
        uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
        const char *name = rest + strcspn(rest, "/[\n");
        LIST_ADD(&all.maps, (HostMap){start, end, rest[1] == 'r', rest[2] == 'w',
                                      arena_string(&all.names, name, strcspn(name, "\n"))});
    }
    free(line);
    fclose(file);
    return all;
}

void host_maps_release(HostMaps *all)
{
    LIST_FREE(&all->maps);
    arena_release(&all->names);
}

const HostMap *host_map_at(const HostMaps *all, uint64_t address)
{
    FOR_EACH_ITEM(map, &all->maps)
        if (map->start <= address && address < map->end)
            return map;
    return NULL;
}
