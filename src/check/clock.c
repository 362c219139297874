// A clock is a persistent binary trie with path compression. Its keys are a block's number followed
// by a warp's, or by WHOLE_BLOCK for a time that holds for every thread of the block.
#include "check/clock.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { WHOLE_BLOCK = 32, WARP_BITS = 6 };

struct Clock {
    atomic_uint references;
    uint32_t block_time; // of a leaf for a whole block
    uint64_t key;        // of a branch: the bits that all keys below it share
    uint64_t bit;        // the highest one in which they differ; 0 in a leaf
    union {
        Clock *sides[2];
        uint32_t times[WARP_SIZE];
    }; // allocated only as far as it is used
};

static uint64_t key_of(uint32_t block, unsigned warp)
{
    return (uint64_t)block << WARP_BITS | warp;
}

static Clock *new_node(uint64_t key, uint64_t bit, const void *contents, size_t size)
{
    Clock *node = reallocate(NULL, offsetof(Clock, sides) + size);
    atomic_init(&node->references, 1);
    node->key = key;
    node->bit = bit;
    if (size)
        memcpy((char *)node + offsetof(Clock, sides), contents, size);
    return node;
}

Clock *clock_of_block(uint32_t block, uint32_t time)
{
    Clock *leaf = new_node(key_of(block, WHOLE_BLOCK), 0, NULL, 0);
    leaf->block_time = time;
    return leaf;
}

Clock *clock_of_warp(uint32_t block, unsigned warp, const uint32_t times[WARP_SIZE])
{
    return new_node(key_of(block, warp), 0, times, WARP_SIZE * sizeof *times);
}

Clock *clock_retain(Clock *clock, unsigned references)
{
    if (clock)
        atomic_fetch_add_explicit(&clock->references, references, memory_order_relaxed);
    return clock;
}

void clock_release(Clock *clock, unsigned references)
{
    if (!clock || atomic_fetch_sub(&clock->references, references) != references)
        return;
    if (clock->bit) {
        clock_release(clock->sides[0], 1);
        clock_release(clock->sides[1], 1);
    }
    free(clock);
}

static uint64_t above(uint64_t key, uint64_t bit)
{
    return key & -(2 * bit);
}

// Of two equal clocks every join picks the same, so that copies die out and later joins stop early.
static Clock *choose(Clock *a, bool a_suffices, Clock *b, bool b_suffices)
{
    if (a_suffices && b_suffices)
        return (uintptr_t)a < (uintptr_t)b ? a : b;
    return a_suffices ? a : b_suffices ? b : NULL;
}

// The joins below return a borrowed reference if the result is one of their arguments, which is the
// common case, and otherwise a new node.
static Clock *join(Clock *a, Clock *b);

static Clock *join_leaves(Clock *a, Clock *b)
{
    if (a->key & WHOLE_BLOCK)
        return choose(a, a->block_time >= b->block_time, b, b->block_time >= a->block_time);
    uint32_t times[WARP_SIZE];
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        times[lane] = GREATER(a->times[lane], b->times[lane]);
    Clock *same = choose(a, memcmp(times, a->times, sizeof times) == 0, b,
                         memcmp(times, b->times, sizeof times) == 0);
    return same ? same : new_node(a->key, 0, times, sizeof times);
}

// Joins a branch with what another clock has on each of its sides. `twin` is that clock if it is a
// branch at the same bit.
static Clock *join_sides(Clock *branch, Clock *const others[2], Clock *twin)
{
    Clock *sides[2] = {join(branch->sides[0], others[0]), join(branch->sides[1], others[1])};
    Clock *same = choose(branch, sides[0] == branch->sides[0] && sides[1] == branch->sides[1], twin,
                         twin && sides[0] == others[0] && sides[1] == others[1]);
    if (same)
        return same;
    for (unsigned side = 0; side < 2; side++)
        if (sides[side] == branch->sides[side] || sides[side] == others[side])
            clock_retain(sides[side], 1);
    return new_node(branch->key, branch->bit, sides, sizeof sides);
}

static Clock *join(Clock *a, Clock *b)
{
    if (a == b || !a || !b)
        return a ? a : b;
    if (a->bit < b->bit)
        return join(b, a);
    if (a->bit == b->bit && a->key == b->key)
        return a->bit ? join_sides(a, b->sides, b) : join_leaves(a, b);
    Clock *sides[2] = {NULL, NULL};
    if (a->bit > b->bit && above(b->key, a->bit) == a->key) {
        sides[(b->key & a->bit) != 0] = b;
        return join_sides(a, sides, NULL);
    }
    uint64_t bit = UINT64_C(1) << (63 - __builtin_clzll(a->key ^ b->key));
    sides[(a->key & bit) != 0] = clock_retain(a, 1);
    sides[(b->key & bit) != 0] = clock_retain(b, 1);
    return new_node(above(a->key, bit), bit, sides, sizeof sides);
}

Clock *clock_join(Clock *a, Clock *b)
{
    Clock *joined = join(a, b);
    return joined == a || joined == b ? clock_retain(joined, 1) : joined;
}

void clock_add(Clock **clock, Clock *other)
{
    if (!other || other == *clock)
        return;
    Clock *old = *clock;
    *clock = clock_join(old, other);
    clock_release(old, 1);
}

void clock_absorb(Clock **clock, Clock *other)
{
    clock_add(clock, other);
    clock_release(other, 1);
}

static const Clock *find_leaf(const Clock *clock, uint64_t key)
{
    while (clock && clock->bit)
        clock = clock->sides[(key & clock->bit) != 0];
    return clock && clock->key == key ? clock : NULL;
}

uint32_t clock_time(const Clock *clock, uint32_t block, unsigned warp, unsigned lane)
{
    const Clock *of_block = find_leaf(clock, key_of(block, WHOLE_BLOCK));
    const Clock *of_warp = find_leaf(clock, key_of(block, warp));
    uint32_t time = of_warp ? of_warp->times[lane] : 0;
    return of_block ? GREATER(time, of_block->block_time) : time;
}

LaneMask clock_covers(const Clock *clock, uint32_t block, unsigned warp, LaneMask lanes,
                      uint32_t time)
{
    const Clock *leaf = find_leaf(clock, key_of(block, WHOLE_BLOCK));
    if (leaf && time < leaf->block_time)
        return lanes;
    leaf = find_leaf(clock, key_of(block, warp));
    LaneMask covered = 0;
    FOR_EACH_LANE(lane, leaf ? lanes : 0)
        covered |= time < leaf->times[lane] ? lane_bit(lane) : 0;
    return covered;
}
