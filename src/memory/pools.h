// The pools that a program has declared inside its allocations, and the pieces that it has handed
// out of them. A kernel may touch only those pieces of a pool. Safe under threads.
#pragma once

#include "base/list.h"
#include "memory/allocation.h"

typedef struct {
    uint64_t address, size;
    bool is_freed; // it is remembered until another piece overlaps it
    const HostStack *allocated, *freed;
} PoolPiece;

typedef struct {
    uint64_t address, size;
    LIST(PoolPiece) pieces; // by address; none overlap
    uint64_t handle;
} MemoryPool;

typedef LIST(MemoryPool) MemoryPools;

// Returns its handle, which is never 0. It lasts until it is removed or the allocation is freed.
uint64_t pools_add(Allocation *allocation, uint64_t address, uint64_t size);
void pools_remove(uint64_t handle);
void pools_free_pieces(uint64_t handle, const HostStack *stack);

// The piece replaces those that it overlaps. False if the pool exists and cannot hold it.
bool pools_add_piece(uint64_t handle, PoolPiece piece);

// These do nothing unless a live piece starts at `address`.
void pools_resize_piece(uint64_t address, uint64_t size);
void pools_free_piece(uint64_t address, const HostStack *stack);

// Copies an allocation's pools, for the caller to release.
MemoryPools pools_of(const Allocation *allocation);
void pools_release(MemoryPools *pools);

// The offsets around `address` that one access may span; none if it may not be touched.
typedef struct {
    uint64_t first, end;
} PoolBounds;

PoolBounds pools_bounds(const Allocation *allocation, uint64_t address);

// The piece that a bad access to `address`, through a pointer that was `base`, has strayed from or
// outlived. False if there is none.
bool pools_blame(const Allocation *allocation, uint64_t address, uint64_t base, PoolPiece *piece);
