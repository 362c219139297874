// Device memory for shadows. It lies outside the region, and is got and given back without waiting
// for the program's work. Not safe under threads.
#pragma once

#include "base/map.h"

typedef struct Chunk Chunk;

// A zeroed store is empty.
typedef struct {
    Map chunks;  // by address
    Chunk *open; // which small pieces come from
    uint64_t bytes;
    bool skips_clearing, may_take_all;
} Store;

typedef struct {
    Chunk *chunk; // NULL if there was no room
    uint64_t address;
} Storage;

// The bytes are zero, unless the store skips that. Unless it may take all, it leaves a share of the
// device's memory free, for the driver's own needs.
Storage store_take(Store *store, uint64_t size);
void store_give_back(Store *store, Storage *storage);

// Zeroes all that it has handed out.
void store_clear(const Store *store);
