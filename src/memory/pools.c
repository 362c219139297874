// One list of all pools. One may lie in a piece of another; then the smaller one decides.
#include "memory/pools.h"

#include <pthread.h>
#include <string.h>

typedef struct {
    MemoryPool pool;
    const Allocation *allocation;
    uint64_t serial; // the allocation's, whose record may be reused
} Entry;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST(Entry) entries;
static uint64_t last_handle;

static bool is_live(const Entry *entry)
{
    return entry->allocation->serial == entry->serial && !entry->allocation->is_freed;
}

// Drops the pool with this handle, and those whose memory has gone.
static void prune(uint64_t handle)
{
    size_t kept = 0;
    FOR_EACH_ITEM(entry, &entries) {
        if (entry->pool.handle != handle && is_live(entry))
            entries.items[kept++] = *entry;
        else
            LIST_FREE(&entry->pool.pieces);
    }
    entries.count = kept;
}

uint64_t pools_add(Allocation *allocation, uint64_t address, uint64_t size)
{
    pthread_mutex_lock(&lock);
    prune(0);
    uint64_t handle = ++last_handle;
    LIST_ADD(&entries, (Entry){{address, size, .handle = handle}, allocation, allocation->serial});
    allocation->has_pools = true;
    pthread_mutex_unlock(&lock);
    return handle;
}

void pools_remove(uint64_t handle)
{
    pthread_mutex_lock(&lock);
    prune(handle);
    pthread_mutex_unlock(&lock);
}

static MemoryPool *pool_named(uint64_t handle)
{
    FOR_EACH_ITEM(entry, &entries)
        if (entry->pool.handle == handle && is_live(entry))
            return &entry->pool;
    return NULL;
}

static MemoryPool *pool_at(uint64_t address)
{
    MemoryPool *smallest = NULL;
    FOR_EACH_ITEM(entry, &entries)
        if (address - entry->pool.address < entry->pool.size && is_live(entry) &&
            (!smallest || entry->pool.size <= smallest->size))
            smallest = &entry->pool;
    return smallest;
}

// How many pieces start at or before `address`.
static size_t count_up_to(const MemoryPool *pool, uint64_t address)
{
    return LIST_SEARCH(&pool->pieces, piece, piece->address > address);
}

static PoolPiece *piece_at(const MemoryPool *pool, uint64_t address)
{
    size_t count = pool ? count_up_to(pool, address) : 0;
    PoolPiece *piece = count ? &pool->pieces.items[count - 1] : NULL;
    return piece && address - piece->address < piece->size ? piece : NULL;
}

static bool insert(MemoryPool *pool, PoolPiece piece)
{
    uint64_t offset = piece.address - pool->address;
    if (offset > pool->size || piece.size > pool->size - offset)
        return false;
    if (!piece.size)
        return true;
    size_t first = count_up_to(pool, piece.address) - (piece_at(pool, piece.address) != NULL);
    size_t end = count_up_to(pool, piece.address + piece.size - 1);
    size_t later = pool->pieces.count - end;
    LIST_ADD(&pool->pieces, piece);
    memmove(&pool->pieces.items[first + 1], &pool->pieces.items[end], later * sizeof piece);
    pool->pieces.items[first] = piece;
    pool->pieces.count = first + 1 + later;
    return true;
}

bool pools_add_piece(uint64_t handle, PoolPiece piece)
{
    pthread_mutex_lock(&lock);
    MemoryPool *pool = pool_named(handle);
    bool fits = !pool || insert(pool, piece);
    pthread_mutex_unlock(&lock);
    return fits;
}

static void mark_freed(PoolPiece *piece, const HostStack *stack)
{
    if (!piece->is_freed)
        piece->freed = stack;
    piece->is_freed = true;
}

void pools_free_pieces(uint64_t handle, const HostStack *stack)
{
    pthread_mutex_lock(&lock);
    MemoryPool *pool = pool_named(handle);
    for (size_t at = 0; pool && at < pool->pieces.count; at++)
        mark_freed(&pool->pieces.items[at], stack);
    pthread_mutex_unlock(&lock);
}

static PoolPiece *live_piece_from(const MemoryPool *pool, uint64_t address)
{
    PoolPiece *piece = piece_at(pool, address);
    return piece && piece->address == address && !piece->is_freed ? piece : NULL;
}

void pools_resize_piece(uint64_t address, uint64_t size)
{
    pthread_mutex_lock(&lock);
    MemoryPool *pool = pool_at(address);
    PoolPiece *piece = live_piece_from(pool, address);
    if (piece && size)
        insert(pool, (PoolPiece){address, size, .allocated = piece->allocated});
    else if (piece)
        mark_freed(piece, NULL);
    pthread_mutex_unlock(&lock);
}

void pools_free_piece(uint64_t address, const HostStack *stack)
{
    pthread_mutex_lock(&lock);
    PoolPiece *piece = live_piece_from(pool_at(address), address);
    if (piece)
        mark_freed(piece, stack);
    pthread_mutex_unlock(&lock);
}

MemoryPools pools_of(const Allocation *allocation)
{
    MemoryPools pools = {0};
    pthread_mutex_lock(&lock);
    FOR_EACH_ITEM(entry, &entries) {
        if (entry->allocation != allocation || !is_live(entry))
            continue;
        MemoryPool copy = {entry->pool.address, entry->pool.size};
        FOR_EACH_ITEM(piece, &entry->pool.pieces)
            LIST_ADD(&copy.pieces, *piece);
        LIST_ADD(&pools, copy);
    }
    pthread_mutex_unlock(&lock);
    return pools;
}

void pools_release(MemoryPools *pools)
{
    FOR_EACH_ITEM(pool, pools)
        LIST_FREE(&pool->pieces);
    LIST_FREE(pools);
}

// Narrows a range of addresses so that it reaches into no pool that `address` is outside of.
static void avoid_other_pools(PoolBounds *range, uint64_t address)
{
    FOR_EACH_ITEM(entry, &entries) {
        uint64_t start = entry->pool.address, end = start + entry->pool.size;
        if (is_live(entry) && end <= address)
            range->first = GREATER(range->first, end);
        if (is_live(entry) && start > address)
            range->end = LESSER(range->end, start);
    }
}

PoolBounds pools_bounds(const Allocation *allocation, uint64_t address)
{
    PoolBounds range = {allocation->address, allocation->address + allocation->size};
    pthread_mutex_lock(&lock);
    const MemoryPool *pool = pool_at(address);
    const PoolPiece *piece = piece_at(pool, address);
    bool is_open = !pool || (piece && !piece->is_freed);
    if (piece)
        range = (PoolBounds){GREATER(range.first, piece->address),
                             LESSER(range.end, piece->address + piece->size)};
    avoid_other_pools(&range, address);
    pthread_mutex_unlock(&lock);
    if (!is_open || range.first > range.end)
        return (PoolBounds){0};
    return (PoolBounds){range.first - allocation->address, range.end - allocation->address};
}

// The pool's own address is no pointer to its first piece if an offset leads on to another one.
bool pools_blame(const Allocation *allocation, uint64_t address, uint64_t base, PoolPiece *piece)
{
    pthread_mutex_lock(&lock);
    const MemoryPool *pool = pool_at(allocation_contains(allocation, base) ? base : address);
    const PoolPiece *home = piece_at(pool, base), *hit = piece_at(pool, address);
    const PoolPiece *blamed =
        hit && (!home || !hit->is_freed || base == pool->address) ? hit : home;
    if (blamed)
        *piece = *blamed;
    pthread_mutex_unlock(&lock);
    return blamed;
}
