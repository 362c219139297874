// Open addressing with linear probing.
#include "base/map.h"

#include <stdlib.h>
#include <string.h>

enum { RETRY_DISTANCE = 1024 }; // entries between attempts to grow

static size_t home_of(const Map *map, uint64_t key)
{
    return scramble(key) & (map->capacity - 1);
}

static MapEntry *probe(const Map *map, uint64_t key)
{
    size_t at = home_of(map, key);
    while (map->entries[at].value && map->entries[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return &map->entries[at];
}

// Without memory for a larger table, the present one does until it is nearly full.
static void grow(Map *map)
{
    Map old = *map;
    size_t capacity = old.capacity ? 2 * old.capacity : 16;
    bool can_wait = old.count < old.capacity / 8 * 7;
    if (can_wait && (old.count - old.capacity / 2) % RETRY_DISTANCE)
        return;
    MapEntry *entries = (can_wait ? try_allocate : allocate)(capacity * sizeof *entries);
    if (!entries)
        return;
    *map = (Map){entries, old.count, capacity};
    FOR_EACH_ENTRY(entry, &old)
        *probe(map, entry->key) = *entry;
    free(old.entries);
}

void *map_get(const Map *map, uint64_t key)
{
    return map->count ? probe(map, key)->value : NULL;
}

void map_put(Map *map, uint64_t key, void *value)
{
    if (2 * (map->count + 1) > map->capacity)
        grow(map);
    MapEntry *entry = probe(map, key);
    map->count += !entry->value;
    *entry = (MapEntry){key, value};
}

void *map_remove(Map *map, uint64_t key)
{
    void *value = map_get(map, key);
    if (!value)
        return NULL;
    // Entries that probed past the hole move back into it.
    size_t mask = map->capacity - 1, hole = (size_t)(probe(map, key) - map->entries);
    for (size_t at = (hole + 1) & mask; map->entries[at].value; at = (at + 1) & mask) {
        if (((at - home_of(map, map->entries[at].key)) & mask) >= ((at - hole) & mask)) {
            map->entries[hole] = map->entries[at];
            hole = at;
        }
    }
    map->entries[hole].value = NULL;
    map->count--;
    return value;
}

void map_release(Map *map)
{
    free(map->entries);
    *map = (Map){0};
}

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed)
{
    uint64_t hash = scramble(seed + size + 1);
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + at, LESSER(sizeof word, size - at));
        hash = scramble(hash ^ word);
    }
    return hash;
}
