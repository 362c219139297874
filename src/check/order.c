// Moves clocks between threads, as barriers, fences and strong accesses order them.
#include "check/order.h"

#include <stdlib.h>

typedef Clock *ClockByLane[WARP_SIZE]; // each lane holds a reference

typedef struct LaneClocks {
    ClockByLane known;
    ClockByLane observed[SCOPE_COUNT]; // what a fence of that scope would acquire
    // What the last fence of that scope or a wider one released: the clock, and the lane's own
    // accesses before the time.
    ClockByLane fenced[SCOPE_COUNT];
    uint32_t fence_time[SCOPE_COUNT][WARP_SIZE];
    LaneMask newly_fenced; // since the last block barrier
    Map dealings;          // of Dealing, by release and lane
} LaneClocks;

// What one location's release sequences carry.
typedef struct {
    Clock *wide;
    Map narrow; // of Clock, for the readers in one block or cluster
    Flaw flaw;
} Release;

// One thread's past with one location, for the patterns of PTX ISA 8.8 that take two accesses to
// it.
typedef struct {
    Clock *released[SCOPE_COUNT]; // its later strong writes pass this on
    Clock *observed[SCOPE_COUNT]; // its later acquire operations get this
} Dealing;

// Lanes that hold the same clock are handled together.

static LaneMask alike(const ClockByLane clocks, LaneMask lanes)
{
    LaneMask group = 0;
    const Clock *first = clocks[first_lane(lanes)];
    FOR_EACH_LANE(lane, lanes)
        group |= clocks[lane] == first ? lane_bit(lane) : 0;
    return group;
}

#define FOR_EACH_GROUP(group, clocks, lanes)                                          \
    for (LaneMask rest = (lanes), group; rest && (group = alike(clocks, rest), true); \
         rest &= ~group)

static void assign(ClockByLane clocks, LaneMask lanes, Clock *clock)
{
    clock_retain(clock, lane_count(lanes));
    FOR_EACH_GROUP(group, clocks, lanes)
        clock_release(clocks[first_lane(group)], lane_count(group));
    FOR_EACH_LANE(lane, lanes)
        clocks[lane] = clock;
}

static void add_to_each(ClockByLane clocks, LaneMask lanes, Clock *clock)
{
    FOR_EACH_GROUP(group, clocks, clock ? lanes : 0) {
        Clock *joined = clock_join(clocks[first_lane(group)], clock);
        assign(clocks, group, joined);
        clock_release(joined, 1);
    }
}

static void collect(Clock **all, const ClockByLane clocks, LaneMask lanes)
{
    FOR_EACH_GROUP(group, clocks, lanes)
        clock_add(all, clocks[first_lane(group)]);
}

static LaneClocks *clocks_of(WarpOrder *warp)
{
    if (!warp->clocks) {
        warp->clocks = NEW(LaneClocks);
        warp->block->has_clocks = true;
    }
    return warp->clocks;
}

// Where no operation tells the scopes apart, only the device's is kept.
static Scope narrowest(const BlockOrder *block)
{
    return block->launch->has_narrow_scopes ? SCOPE_BLOCK : SCOPE_DEVICE;
}

void order_begin_block(BlockOrder *block, LaunchOrder *launch, uint32_t id, unsigned warp_count)
{
    block->launch = launch;
    block->id = id;
    block->time = block->floor = 0;
    block->has_polled = false;
    block->flaw = FLAW_NONE;
    block->warp_count = warp_count;
    for (unsigned index = 0; index < warp_count; index++)
        block->warps[index] = (WarpOrder){.block = block, .index = index};
}

static void drop_dealings(Map *dealings)
{
    FOR_EACH_ENTRY(entry, dealings) {
        Dealing *dealing = entry->value;
        for (Scope scope = 0; scope < SCOPE_COUNT; scope++) {
            clock_release(dealing->released[scope], 1);
            clock_release(dealing->observed[scope], 1);
        }
        free(dealing);
    }
    map_release(dealings);
}

static void drop_clocks(WarpOrder *warp)
{
    LaneClocks *clocks = warp->clocks;
    if (!clocks)
        return;
    assign(clocks->known, warp->informed, NULL);
    for (Scope scope = narrowest(warp->block); scope < SCOPE_COUNT; scope++) {
        assign(clocks->observed[scope], ALL_LANES, NULL);
        assign(clocks->fenced[scope], ALL_LANES, NULL);
    }
    drop_dealings(&clocks->dealings);
    free(clocks);
    warp->clocks = NULL;
}

void order_end_block(BlockOrder *block)
{
    if (!block->has_clocks)
        return;
    for (unsigned index = 0; index < block->warp_count; index++)
        drop_clocks(&block->warps[index]);
    for (Scope scope = 0; scope < SCOPE_COUNT; scope++) {
        clock_release(block->fenced[scope], 1);
        block->fenced[scope] = NULL;
    }
    clock_release(block->known, 1);
    block->known = NULL;
    block->has_clocks = false;
}

Knowledge order_knowledge(const WarpOrder *warp)
{
    return (Knowledge){.block_floor = warp->block->floor,
                       .warp_floor = warp->floor,
                       .time = UINT32_MAX,
                       .common = warp->block->known,
                       .own = warp->clocks ? warp->clocks->known : NULL,
                       .informed = warp->informed};
}

uint32_t order_tick(BlockOrder *block)
{
    if (UNLIKELY(++block->time == UINT32_MAX))
        block->launch->out_of_time = true;
    return block->time;
}

// Barriers

// What `lanes` know of others, and their own accesses so far if `with_own`.
static Clock *knowledge_of(WarpOrder *warp, LaneMask lanes, bool with_own)
{
    BlockOrder *block = warp->block;
    Clock *all = block->floor ? clock_of_block(block->id, block->floor) : NULL;
    if (with_own || warp->floor > block->floor) {
        uint32_t now = with_own ? order_tick(block) : warp->floor, times[WARP_SIZE];
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            times[lane] = lanes & lane_bit(lane) ? now : warp->floor;
        clock_absorb(&all, clock_of_warp(block->id, warp->index, times));
    }
    if (lanes & warp->informed)
        collect(&all, warp->clocks->known, lanes & warp->informed);
    clock_add(&all, block->known);
    return all;
}

Clock *order_snapshot(WarpOrder *warp, LaneMask lanes)
{
    return knowledge_of(warp, lanes, true);
}

void order_learn(WarpOrder *warp, LaneMask lanes, Clock *clock)
{
    if (!clock || !lanes)
        return;
    add_to_each(clocks_of(warp)->known, lanes, clock);
    warp->informed |= lanes;
}

Clock *order_fenced(WarpOrder *warp, LaneMask lanes, Scope scope)
{
    scope = GREATER(scope, narrowest(warp->block));
    Clock *all = clock_retain(warp->block->fenced[scope], 1);
    LaneClocks *clocks = warp->clocks;
    if (!clocks)
        return all;
    uint32_t times[WARP_SIZE] = {0}, any = 0;
    FOR_EACH_LANE(lane, lanes)
        any |= times[lane] = clocks->fence_time[scope][lane];
    if (any)
        clock_absorb(&all, clock_of_warp(warp->block->id, warp->index, times));
    collect(&all, clocks->fenced[scope], lanes);
    return all;
}

static void pool_knowledge(BlockOrder *block, WarpOrder *warp)
{
    LaneClocks *clocks = warp->clocks;
    if (!clocks)
        return;
    collect(&block->known, clocks->known, warp->informed);
    assign(clocks->known, warp->informed, NULL);
    warp->informed = 0;
    if (!block->launch->strict && clocks->newly_fenced)
        for (Scope scope = narrowest(block); scope < SCOPE_COUNT; scope++)
            clock_absorb(&block->fenced[scope], order_fenced(warp, clocks->newly_fenced, scope));
    clocks->newly_fenced = 0;
}

void order_block_barrier(BlockOrder *block)
{
    for (unsigned index = 0; block->has_clocks && index < block->warp_count; index++)
        pool_knowledge(block, &block->warps[index]);
    block->floor = order_tick(block);
}

static void share_fences(WarpOrder *warp, LaneMask lanes)
{
    LaneClocks *clocks = warp->clocks;
    if (!clocks || warp->block->launch->strict || !(clocks->newly_fenced & lanes))
        return;
    for (Scope scope = narrowest(warp->block); scope < SCOPE_COUNT; scope++) {
        Clock *fenced = order_fenced(warp, lanes, scope);
        assign(clocks->fenced[scope], lanes, fenced);
        clock_release(fenced, 1);
    }
}

void order_warp_barrier(WarpOrder *warp, LaneMask lanes, bool is_whole)
{
    share_fences(warp, lanes);
    uint32_t now = order_tick(warp->block);
    Clock *all = NULL;
    if (is_whole) {
        warp->floor = now;
    } else {
        uint32_t times[WARP_SIZE] = {0};
        FOR_EACH_LANE(lane, lanes)
            times[lane] = now;
        all = clock_of_warp(warp->block->id, warp->index, times);
    }
    if (lanes & warp->informed)
        collect(&all, warp->clocks->known, lanes & warp->informed);
    if (!all)
        return;
    assign(clocks_of(warp)->known, lanes, all);
    warp->informed |= lanes;
    clock_release(all, 1);
}

static void share_fences_of_warps(BlockOrder *block, uint32_t warps, Scope scope)
{
    Clock *all = NULL;
    FOR_EACH_LANE(index, warps)
        clock_absorb(&all, order_fenced(&block->warps[index], ALL_LANES, scope));
    FOR_EACH_LANE(index, all ? warps : 0)
        assign(clocks_of(&block->warps[index])->fenced[scope], ALL_LANES, all);
    clock_release(all, 1);
}

void order_named_barrier(BlockOrder *block, uint32_t warps, Clock **arrivals)
{
    bool has_fences = false;
    FOR_EACH_LANE(index, warps) {
        WarpOrder *warp = &block->warps[index];
        has_fences |= warp->clocks && warp->clocks->newly_fenced;
        clock_absorb(arrivals, order_snapshot(warp, ALL_LANES));
    }
    FOR_EACH_LANE(index, warps)
        order_learn(&block->warps[index], ALL_LANES, *arrivals);
    if (has_fences && !block->launch->strict)
        for (Scope scope = narrowest(block); scope < SCOPE_COUNT; scope++)
            share_fences_of_warps(block, warps, scope);
}

// Fences

void order_observe(WarpOrder *warp, LaneMask lanes, Scope scope, Clock *clock)
{
    if (clock)
        add_to_each(clocks_of(warp)->observed[GREATER(scope, narrowest(warp->block))], lanes,
                    clock);
}

uint32_t order_heard_of(const WarpOrder *warp, unsigned lane, uint32_t other_block,
                        unsigned other_warp, unsigned other_lane)
{
    Clock *all = clock_retain(warp->block->known, 1);
    if (warp->clocks)
        clock_add(&all, warp->clocks->known[lane]);
    for (Scope scope = 0; warp->clocks && scope < SCOPE_COUNT; scope++)
        clock_add(&all, warp->clocks->observed[scope][lane]);
    uint32_t time = clock_time(all, other_block, other_warp, other_lane);
    clock_release(all, 1);
    return time;
}

static void acquire_observed(WarpOrder *warp, LaneMask lanes, Scope widest)
{
    for (Scope scope = narrowest(warp->block); warp->clocks && scope <= widest; scope++) {
        Clock **observed = warp->clocks->observed[scope];
        FOR_EACH_GROUP(group, observed, lanes)
            order_learn(warp, group, observed[first_lane(group)]);
        assign(observed, lanes, NULL);
    }
}

void order_fence(WarpOrder *warp, LaneMask lanes, Scope widest, bool acquires, bool releases)
{
    if (acquires)
        acquire_observed(warp, lanes, widest);
    if (!releases)
        return;
    LaneClocks *clocks = clocks_of(warp);
    uint32_t now = order_tick(warp->block);
    clocks->newly_fenced |= lanes;
    FOR_EACH_GROUP(group, clocks->known, lanes) {
        Clock *known = knowledge_of(warp, group, false);
        for (Scope scope = narrowest(warp->block); scope <= widest; scope++) {
            assign(clocks->fenced[scope], group, known);
            FOR_EACH_LANE(lane, group)
                clocks->fence_time[scope][lane] = now;
        }
        clock_release(known, 1);
    }
}

// Strong accesses

// Names the threads that `scope` spans, seen from `block`.
static uint64_t audience(const BlockOrder *block, Scope scope)
{
    uint32_t number = scope == SCOPE_BLOCK ? block->id : block->id / block->launch->cluster_size;
    return (uint64_t)number * SCOPE_COUNT + scope;
}

static void end_sequences(Release *release)
{
    clock_release(release->wide, 1);
    release->wide = NULL;
    FOR_EACH_ENTRY(entry, &release->narrow)
        clock_release(entry->value, 1);
    map_release(&release->narrow);
}

void releases_clear(Releases *releases)
{
    FOR_EACH_ENTRY(entry, &releases->locations) {
        end_sequences(entry->value);
        free(entry->value);
    }
    map_release(&releases->locations);
}

static Release *find_release(Releases *releases, uint64_t location, bool creates)
{
    spin_lock(&releases->lock);
    Release *release = map_get(&releases->locations, location);
    if (!release && creates) {
        release = NEW(Release);
        map_put(&releases->locations, location, release);
    }
    spin_unlock(&releases->lock);
    return release;
}

static Dealing *find_dealing(WarpOrder *warp, unsigned lane, const Release *release, bool creates)
{
    uint64_t key = (uintptr_t)release * WARP_SIZE + lane;
    Dealing *dealing = warp->clocks ? map_get(&warp->clocks->dealings, key) : NULL;
    if (!dealing && creates) {
        dealing = NEW(Dealing);
        map_put(&clocks_of(warp)->dealings, key, dealing);
    }
    return dealing;
}

// Follows the model to the letter, where an acquire operation completes earlier reads of its
// location.
static void deal_strictly(WarpOrder *warp, LaneMask lanes, const Release *release, Scope scope,
                          Clock *clock, bool acquires)
{
    FOR_EACH_LANE(lane, lanes) {
        Dealing *dealing = find_dealing(warp, lane, release, clock && !acquires);
        if (dealing && acquires)
            order_learn(warp, lane_bit(lane), dealing->observed[scope]);
        else if (dealing)
            clock_add(&dealing->observed[scope], clock);
    }
}

void order_read(WarpOrder *warp, LaneMask lanes, Releases *releases, uint64_t location,
                Signal signal)
{
    BlockOrder *block = warp->block;
    Release *release = signal.reads ? find_release(releases, location, false) : NULL;
    if (signal.is_heeded)
        block->flaw = release ? release->flaw : FLAW_NONE;
    bool strict = block->launch->strict, is_enough = signal.is_heeded && !strict;
    for (Scope scope = narrowest(block); release && scope < SCOPE_COUNT; scope++) {
        Clock *clock = scope == SCOPE_DEVICE ? release->wide
                                             : map_get(&release->narrow, audience(block, scope));
        bool acquires = signal.acquires && scope <= signal.scope;
        if (is_enough || acquires)
            order_learn(warp, lanes, clock);
        else
            order_observe(warp, lanes, scope, clock);
        if (strict)
            deal_strictly(warp, lanes, release, scope, clock, acquires);
    }
}

// Takes over the reference to `clock`.
static void publish(Release *release, const BlockOrder *block, Scope scope, Clock *clock)
{
    if (scope == SCOPE_DEVICE) {
        clock_absorb(&release->wide, clock);
    } else if (clock) {
        Clock *narrow = map_get(&release->narrow, audience(block, scope));
        clock_absorb(&narrow, clock);
        map_put(&release->narrow, audience(block, scope), narrow);
    }
}

static void note_narrow_release(Release *release, const WarpOrder *warp, unsigned lane,
                                Clock *const released[SCOPE_COUNT])
{
    uint32_t times[SCOPE_COUNT];
    for (Scope scope = 0; scope < SCOPE_COUNT; scope++)
        times[scope] = clock_time(released[scope], warp->block->id, warp->index, lane);
    if (times[SCOPE_BLOCK] > times[SCOPE_DEVICE])
        release->flaw =
            times[SCOPE_BLOCK] > times[SCOPE_CLUSTER] ? FLAW_FOR_BLOCK : FLAW_FOR_CLUSTER;
}

// Fills in, for each scope, what a strong write passes on.
static void gather_released(WarpOrder *warp, unsigned lane, const Release *release, Signal signal,
                            Clock *released[SCOPE_COUNT])
{
    Dealing *dealing = find_dealing(warp, lane, release, signal.releases);
    Clock *snapshot = signal.releases ? order_snapshot(warp, lane_bit(lane)) : NULL;
    for (Scope scope = narrowest(warp->block); scope < SCOPE_COUNT; scope++) {
        if (snapshot && scope <= signal.scope) {
            clock_release(dealing->released[scope], 1);
            dealing->released[scope] = clock_retain(snapshot, 1);
        } else {
            released[scope] = order_fenced(warp, lane_bit(lane), scope);
        }
        if (dealing)
            clock_add(&released[scope], dealing->released[scope]);
    }
    clock_release(snapshot, 1);
}

void order_write(WarpOrder *warp, unsigned lane, Releases *releases, uint64_t location,
                 Signal signal)
{
    BlockOrder *block = warp->block;
    bool may_publish = signal.releases || block->has_clocks;
    Release *release = find_release(releases, location, may_publish);
    if (!release)
        return;
    Clock *released[SCOPE_COUNT] = {0};
    gather_released(warp, lane, release, signal, released);
    if (!signal.is_atomic) {
        release->flaw = release->wide && !released[SCOPE_DEVICE] ? FLAW_OVERWRITTEN : FLAW_NONE;
        end_sequences(release);
    }
    if (block->launch->has_narrow_scopes)
        note_narrow_release(release, warp, lane, released);
    for (Scope scope = narrowest(block); scope < SCOPE_COUNT; scope++)
        publish(release, block, scope, released[scope]);
}
