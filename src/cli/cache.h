// The folder for captured PTX and for the private caches of clients.
#pragma once

#include "base/arena.h"

typedef struct {
    const char *folder; // absolute; NULL if none could be made
    bool is_temporary;
} Cache;

// Makes the folder and names it in the environment. It is $WARPSAN_CACHE, or else warpsan in the
// user's cache folder; where that cannot be written, one that lasts for this run.
Cache cache_open(Arena *arena);
void cache_close(const Cache *cache);

// Like mkdir -p. True if the folder can be written afterwards.
bool make_folders(Arena *arena, const char *path);
