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
} LaneClocks;

// What one location's release sequences carry.
typedef struct {
    Clock *wide;
    Map narrow;              // of Clock, for the readers in one block or cluster
    Clock *own[SCOPE_COUNT]; // from the last release operation, whose thread may continue it
    uint64_t releaser;
} Release;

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
    block->warp_count = warp_count;
    for (unsigned index = 0; index < warp_count; index++)
        block->warps[index] = (WarpOrder){.block = block, .index = index};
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

// Fences

void order_observe(WarpOrder *warp, LaneMask lanes, Scope scope, Clock *clock)
{
    if (clock)
        add_to_each(clocks_of(warp)->observed[GREATER(scope, narrowest(warp->block))], lanes,
                    clock);
}

bool order_lacks_only_fence(const WarpOrder *warp, unsigned lane, uint32_t other_block,
                            unsigned other_warp, unsigned other_lane, uint32_t time)
{
    for (Scope scope = 0; warp->clocks && scope < SCOPE_COUNT; scope++)
        if (clock_covers(warp->clocks->observed[scope][lane], other_block, other_warp,
                         lane_bit(other_lane), time))
            return true;
    return false;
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
    for (size_t at = 0; at < release->narrow.capacity; at++)
        clock_release(release->narrow.entries[at].value, 1);
    map_release(&release->narrow);
}

static void set_own(Release *release, Clock *clock, Scope widest)
{
    for (Scope scope = 0; scope < SCOPE_COUNT; scope++) {
        clock_release(release->own[scope], 1);
        release->own[scope] = scope <= widest ? clock_retain(clock, 1) : NULL;
    }
}

void releases_clear(Releases *releases)
{
    for (size_t at = 0; at < releases->locations.capacity; at++) {
        Release *release = releases->locations.entries[at].value;
        if (release) {
            end_sequences(release);
            set_own(release, NULL, SCOPE_DEVICE);
            free(release);
        }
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

void order_read(WarpOrder *warp, LaneMask lanes, Releases *releases, uint64_t location,
                Signal signal)
{
    const BlockOrder *block = warp->block;
    Release *release = signal.reads ? find_release(releases, location, false) : NULL;
    bool is_enough = signal.is_heeded && !block->launch->strict;
    for (Scope scope = narrowest(block); release && scope < SCOPE_COUNT; scope++) {
        Clock *clock = scope == SCOPE_DEVICE ? release->wide
                                             : map_get(&release->narrow, audience(block, scope));
        if (is_enough || (signal.acquires && scope <= signal.scope))
            order_learn(warp, lanes, clock);
        else
            order_observe(warp, lanes, scope, clock);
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

void order_write(WarpOrder *warp, unsigned lane, Releases *releases, uint64_t location,
                 Signal signal)
{
    BlockOrder *block = warp->block;
    bool may_publish = signal.releases || block->has_clocks;
    Release *release = find_release(releases, location, may_publish);
    if (!release)
        return;
    uint64_t thread = ((uint64_t)block->id * MOST_WARPS + warp->index) * WARP_SIZE + lane;
    if (!signal.is_atomic)
        end_sequences(release);
    if (signal.releases) {
        Clock *snapshot = order_snapshot(warp, lane_bit(lane));
        set_own(release, snapshot, signal.scope);
        release->releaser = thread;
        clock_release(snapshot, 1);
    }
    for (Scope scope = narrowest(block); scope < SCOPE_COUNT; scope++) {
        if (release->releaser == thread)
            publish(release, block, scope, clock_retain(release->own[scope], 1));
        if (!signal.releases || scope > signal.scope)
            publish(release, block, scope, order_fenced(warp, lane_bit(lane), scope));
    }
}
