// The folder for captured PTX and for the private caches of clients.
#pragma once

#include "base/arena.h"

typedef struct {
    const char *folder; // absolute; NULL if none could be made
    bool is_temporary;
    int lock; // a descriptor, if above 0
} Cache;

// Makes the folder and names it in the environment. It is $WARPSAN_CACHE, or else warpsan in the
// user's cache folder; where that cannot be written, one that lasts for this run. The one in the
// user's cache folder is emptied first if it has grown too large.
Cache cache_open(Arena *arena);
void cache_close(const Cache *cache);
