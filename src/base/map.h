// A hash map from 64-bit keys to pointers. A zeroed map is empty. It is not safe under threads.
#pragma once

#include "base/base.h"

typedef struct {
    uint64_t key;
    void *value; // NULL in a free entry
} MapEntry;

typedef struct {
    MapEntry *entries; // `capacity` of them, in no order
    size_t count, capacity;
} Map;

void *map_get(const Map *map, uint64_t key);       // NULL if absent
void map_put(Map *map, uint64_t key, void *value); // `value` is not NULL
void *map_remove(Map *map, uint64_t key);          // returns what was there
void map_release(Map *map);

// Visits each entry that is in use. The map must not change meanwhile.
#define FOR_EACH_ENTRY(entry, map) \
    for (MapEntry *entry = map_next(map, NULL); entry; entry = map_next(map, entry))

static inline MapEntry *map_next(const Map *map, const MapEntry *after)
{
    for (size_t at = after ? (size_t)(after - map->entries) + 1 : 0; at < map->capacity; at++)
        if (map->entries[at].value)
            return &map->entries[at];
    return NULL;
}

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed);
