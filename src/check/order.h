// Causality order (PTX ISA 8.9): what each thread knows to have happened before it.
//
// Barriers of a whole block or warp only raise a floor, below which everything of that block or
// warp is known. Clocks appear once threads synchronize in any other way.
#pragma once

#include "base/map.h"
#include "base/spin_lock.h"
#include "check/clock.h"

// The system scope is the device's, since the host is no party to a launch's races.
typedef enum { SCOPE_BLOCK, SCOPE_CLUSTER, SCOPE_DEVICE, SCOPE_COUNT } Scope;

enum { MOST_WARPS = 32, RELEASE_SHARDS = 64 };

// What has been released through each location of one memory.
typedef struct {
    _Alignas(64) SpinLock lock;
    Map locations;
} Releases;

typedef struct {
    // Without it a strong read acquires by itself, and a fence counts for the threads that meet its
    // thread at a barrier afterwards. Both are formally too little, but suffice on hardware.
    bool strict;
    bool has_signals;       // the kernel has a fence, acquire or release
    bool has_narrow_scopes; // some fence, acquire or release is for less than the device
    uint32_t cluster_size;
    atomic_bool out_of_time; // a block's time wrapped around, so no order can be trusted
    Releases global[RELEASE_SHARDS];
} LaunchOrder;

// Why a flag may carry less than its writers meant it to. Only reports need this.
typedef enum {
    FLAW_NONE,
    FLAW_FOR_BLOCK, // it was released for the writer's block alone
    FLAW_FOR_CLUSTER,
    FLAW_OVERWRITTEN, // by a store that released nothing
} Flaw;

typedef struct {
    struct BlockOrder *block;
    unsigned index;
    uint32_t floor;
    LaneMask informed;         // the lanes that have a clock of their own
    LaneMask polled;           // those that acted on a strong read since the barrier before...
    uint32_t poll_time;        // ...this time
    struct LaneClocks *clocks; // NULL until they are needed
} WarpOrder;

typedef struct BlockOrder {
    LaunchOrder *launch;
    uint32_t id, time, floor;
    bool has_clocks;            // of any warp
    Clock *known;               // by every thread
    Clock *fenced[SCOPE_COUNT]; // by some thread before the last barrier
    bool has_polled;            // a thread acted on a strong read, the latest at `poll`
    uint32_t poll, poll_time;
    Flaw flaw; // of the location that was read last
    unsigned warp_count;
    WarpOrder warps[MOST_WARPS];
} BlockOrder;

// What some lanes of a warp know at one moment.
typedef struct {
    uint32_t block_floor, warp_floor;
    uint32_t time;     // each lane knows its own accesses before this
    Clock *common;     // borrowed, like the next
    Clock *const *own; // by lane
    LaneMask informed; // the lanes for which `own` counts
} Knowledge;

void order_begin_block(BlockOrder *block, LaunchOrder *launch, uint32_t id, unsigned warp_count);
void order_end_block(BlockOrder *block);
void releases_clear(Releases *releases);

Knowledge order_knowledge(const WarpOrder *warp);

// Starts a new moment of the block's time, and returns it.
uint32_t order_tick(BlockOrder *block);

void order_block_barrier(BlockOrder *block);

// `lanes` includes those that have exited, if the mask names them. `is_whole` if it is all there
// are.
void order_warp_barrier(WarpOrder *warp, LaneMask lanes, bool is_whole);

// A barrier at which `warps`, a bit each, wait. Others have only added to `*arrivals`.
void order_named_barrier(BlockOrder *block, uint32_t warps, Clock **arrivals);

// The time before which `lane` comes after the accesses of another thread, or would after a fence.
uint32_t order_heard_of(const WarpOrder *warp, unsigned lane, uint32_t other_block,
                        unsigned other_warp, unsigned other_lane);

// The halves of any other barrier. The first returns all that `lanes` have done and know.
Clock *order_snapshot(WarpOrder *warp, LaneMask lanes);
void order_learn(WarpOrder *warp, LaneMask lanes, Clock *clock);

// What `lanes` have released by their fences for `scope`, for a relaxed arrival; and the reverse,
// for a relaxed wait that a later fence completes.
Clock *order_fenced(WarpOrder *warp, LaneMask lanes, Scope scope);
void order_observe(WarpOrder *warp, LaneMask lanes, Scope scope, Clock *clock);

void order_fence(WarpOrder *warp, LaneMask lanes, Scope scope, bool acquires, bool releases);

// A strong access, as far as it synchronizes (PTX ISA 8.8).
typedef struct {
    bool reads, writes; // both for an atomic, but a reduction does not read
    bool is_atomic;
    bool acquires, releases;
    bool is_heeded; // the thread looks at the value that it read
    Scope scope;
} Signal;

// Each strong access calls these while no other thread can access the location: the first before
// the access is checked for races, the second after.
void order_read(WarpOrder *warp, LaneMask lanes, Releases *releases, uint64_t location,
                Signal signal);
void order_write(WarpOrder *warp, unsigned lane, Releases *releases, uint64_t location,
                 Signal signal);

// What `lanes` do next depends on the strong read at `place`.
static inline void order_note_poll(WarpOrder *warp, LaneMask lanes, uint32_t place)
{
    BlockOrder *block = warp->block;
    warp->polled = lanes | (warp->poll_time >= block->floor ? warp->polled : 0);
    warp->poll_time = block->poll_time = block->time;
    block->has_polled = true;
    block->poll = place;
}

static inline Releases *order_global_releases(LaunchOrder *launch, uint64_t address)
{
    return &launch->global[scramble(address) % RELEASE_SHARDS];
}
