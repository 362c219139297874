// Maps chunks, of which small pieces share one until the last is given back.
#include "gpu/shadow/storage.h"

#include <stdlib.h>

#include "gpu/engine.h"

enum { PIECE_ALIGNMENT = 256, LARGEST_SHARING_PIECE = MAPPING_GRAIN / 2, SPARE_SHARE = 32 };

struct Chunk {
    CUdeviceptr address;
    uint64_t size, used;
    unsigned users; // being open counts as one
};

static bool leaves_room(uint64_t size)
{
    size_t free_bytes = 0, total = 0;
    DRIVER(cuMemGetInfo)(&free_bytes, &total);
    return size + total / SPARE_SHARE <= free_bytes;
}

static Chunk *map_chunk(Store *store, uint64_t size)
{
    Chunk chunk = {.size = align_up(size, MAPPING_GRAIN)};
    if (!(store->may_take_all || leaves_room(chunk.size)) ||
        DRIVER(cuMemAddressReserve)(&chunk.address, chunk.size, 0, 0, 0) != CUDA_SUCCESS)
        return NULL;
    if (engine_map_new(chunk.address, chunk.size) != CUDA_SUCCESS) {
        DRIVER(cuMemAddressFree)(chunk.address, chunk.size);
        return NULL;
    }
    if (!store->skips_clearing)
        engine_clear(chunk.address, chunk.size);
    Chunk *kept = NEW(Chunk);
    *kept = chunk;
    map_put(&store->chunks, chunk.address, kept);
    store->bytes += chunk.size;
    return kept;
}

static void let_go(Store *store, Chunk *chunk)
{
    if (!chunk || --chunk->users)
        return;
    DRIVER(cuMemUnmap)(chunk->address, chunk->size);
    DRIVER(cuMemAddressFree)(chunk->address, chunk->size);
    store->bytes -= chunk->size;
    free(map_remove(&store->chunks, chunk->address));
}

static Chunk *chunk_for(Store *store, uint64_t size)
{
    if (size > LARGEST_SHARING_PIECE)
        return map_chunk(store, size);
    if (store->open && size <= store->open->size - store->open->used)
        return store->open;
    let_go(store, store->open);
    store->open = map_chunk(store, size);
    if (store->open)
        store->open->users++;
    return store->open;
}

Storage store_take(Store *store, uint64_t size)
{
    size = align_up(size, PIECE_ALIGNMENT);
    Chunk *chunk = chunk_for(store, size);
    if (!chunk)
        return (Storage){0};
    chunk->users++;
    chunk->used += size;
    return (Storage){chunk, chunk->address + chunk->used - size};
}

void store_give_back(Store *store, Storage *storage)
{
    let_go(store, storage->chunk);
    *storage = (Storage){0};
}

void store_clear(const Store *store)
{
    for (size_t at = 0; at < store->chunks.capacity; at++) {
        const Chunk *chunk = store->chunks.entries[at].value;
        if (chunk)
            engine_clear(chunk->address, chunk->used);
    }
}
