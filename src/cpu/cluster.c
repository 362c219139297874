// Builds blocks, and makes used ones fresh for the next cluster.
#include "cpu/cluster.h"

#include <string.h>

#include "cpu/control.h"
#include "cpu/frame.h"
#include "cpu/memory/region.h"
#include "cpu/memory/trail.h"
#include "cpu/specials.h"
#include "cpu/sync/async.h"
#include "cpu/sync/mbarrier.h"
#include "cpu/warp.h"

static size_t line_bytes(const Grid *grid)
{
    return ((size_t)grid->shared_size / LINE_BYTES + 1) * LINE_STATE_BYTES;
}

static void build_shared_memory(const Grid *grid, Block *block)
{
    const Program *program = grid->program;
    block->shared = allocate_aligned(grid->shared_size);
    block->shared_undefined =
        allocate_aligned(grid->shared_size + 1); // a mark may stand at the end
    bool only_barriers_order = !program->synchronizes && !program->has_partial_barriers &&
                               !program->has_asynchronous_operations && grid->cluster_size == 1;
    block->shadow = (Shadow){.lines = allocate_aligned(line_bytes(grid)),
                             .span = grid->cluster_size > 1 ? SCOPE_CLUSTER : SCOPE_BLOCK,
                             .arena = &block->shadow_arena,
                             .crowd = only_barriers_order ? OTHER_WARP : NEVER_APART};
    if (grid->checks_races && grid->cluster_size == 1)
        journal_init(&block->journal, grid->shared_size,
                     1U << __builtin_ctz(program->store_sizes | WORD_BYTES));
    if (program->has_rival_views && !grid->launch->is_unselected)
        block->aliasing = aliasing_new(grid->launch->dynamic_shared_size);
}

static bool build_block(Worker *worker, Cluster *cluster, Block *block)
{
    const Grid *grid = worker->grid;
    const Program *program = grid->program;
    block->cluster = cluster;
    block->rank = (unsigned)(block - cluster->blocks);
    block->regions = try_allocate(program->region_count * sizeof(Region));
    if (!block->regions || launch_has_failed(worker))
        return false;
    block->specials = allocate_aligned(program->banks[BANK_BLOCK].size);
    block->warps = NEW_ARRAY(Warp, grid->warp_count);
    if (program->kernel->shared_count || grid->reserved_shared)
        build_shared_memory(grid, block);
    for (unsigned index = 0; index < grid->warp_count; index++) {
        Warp *warp = &block->warps[index];
        warp->block = block;
        warp->order = &block->order.warps[index];
        warp->root = frame_new(worker, &program->codes[0]);
        if (!warp->root || launch_has_failed(worker))
            return false;
        warp->root->path = places_path(grid->inquiry.places, 0);
        warp->specials = allocate_aligned(program->banks[BANK_WARP].size);
        specials_fill_warp(grid, warp, index);
    }
    return true;
}

void cluster_free(Worker *worker, Cluster *cluster)
{
    const Grid *grid = worker->grid;
    FOR_EACH_BLOCK(block, cluster, grid) {
        for (Warp *warp = block->warps; warp && warp < block->warps + grid->warp_count; warp++) {
            frame_free(warp->root);
            free(warp->specials);
            free(warp->trail);
        }
        for (uint32_t at = 0; block->regions && at < grid->program->region_count; at++)
            region_clear(worker, &block->regions[at]);
        aliasing_free(block->aliasing);
        journal_release(&block->journal);
        arena_release(&block->shadow_arena);
        free(block->shadow.lines);
        free(block->shared_undefined);
        free(block->shared);
        free(block->warps);
        free(block->specials);
        free(block->regions);
    }
    free(cluster);
}

static Cluster *build_cluster(Worker *worker)
{
    const Grid *grid = worker->grid;
    Cluster *cluster = allocate_aligned(sizeof *cluster + grid->cluster_size * sizeof(Block));
    FOR_EACH_BLOCK(block, cluster, grid) {
        if (!build_block(worker, cluster, block)) {
            cluster_free(worker, cluster);
            return NULL;
        }
    }
    return cluster;
}

static void next_generation(Block *block)
{
    if (++block->shadow.generation == 1U << GENERATION_BITS) {
        memset(block->shadow.lines, 0, block->shadow_size);
        block->shadow.generation = 1;
    }
    arena_reset(&block->shadow_arena);
    journal_open(&block->journal);
}

void block_forget_accesses(Block *block)
{
    if (block->shadow.span != SCOPE_BLOCK || !block->shadow.lines)
        return;
    // An operation in flight is judged when it completes, against all since it began.
    if (block->async_count)
        block->shadow.horizon = async_horizon(block);
    else
        next_generation(block);
}

static void clear_shared_memory(const Grid *grid, Block *block)
{
    block->shadow_size = line_bytes(grid);
    next_generation(block);
    block->shadow.horizon = 0;
    block->shadow.owner = block->order.id;
    memset(block->shared, 0, grid->shared_size); // so that results do not depend on the schedule
    memset(block->shared_undefined, grid->checks_init ? 0xff : 0, grid->shared_size);
    if (grid->reserved_shared) { // it comes last, and cooperative groups count on its zeroes
        uint32_t offset = (uint32_t)biased_offset(grid->reserved_shared);
        memset(block->shared_undefined + offset, 0, grid->shared_size - offset);
    }
    memset(block->defined_up_to, grid->checks_init ? 0 : 0xff, sizeof block->defined_up_to);
}

static void start_block(Worker *worker, Block *block, uint32_t id)
{
    Grid *grid = worker->grid;
    order_begin_block(&block->order, &grid->order, id, grid->warp_count);
    specials_fill_block(grid, block);
    uint64_t salt = scramble((uint64_t)grid->generation << 32 | id);
    block->local_window = salt % (TAGS / WARP_SIZE) * WARP_SIZE << TAG_SHIFT;
    block->phase = grid->cluster_size == 1 ? grid->program->first_phase : EVERY_ACCESS;
    block->live_warps = block->ready_warps = (uint32_t)low_bits(grid->warp_count);
    block->yielded_warps = 0;
    if (block->shared)
        clear_shared_memory(grid, block);
    for (uint32_t at = 0; block->has_tagged_regions && at < grid->program->region_count; at++)
        if (block->regions[at].object.kind == OBJECT_SHARED)
            region_clear(worker, &block->regions[at]);
    block->has_tagged_regions = false;

    for (unsigned index = 0; index < grid->warp_count; index++) {
        Warp *warp = &block->warps[index];
        warp->live = (LaneMask)low_bits(LESSER(grid->thread_count - index * WARP_SIZE, WARP_SIZE));
        warp->next_serial = (unsigned)(salt >> 32);
        warp->at_cluster_barrier = warp->due_to_yield = 0;
        frame_enter(worker, warp, warp->root, NULL, warp->live);
        warp->strands[0] = (Strand){grid->program->codes[0].ops, warp->root, warp->live};
        warp->strand_count = 1;
        if (warp->trail)
            trail_clear(warp->trail);
    }
}

Cluster *cluster_start(Worker *worker, uint32_t number)
{
    const Grid *grid = worker->grid;
    Cluster *cluster =
        worker->spare.count ? worker->spare.items[--worker->spare.count] : build_cluster(worker);
    if (!cluster)
        return NULL;
    cluster->number = number;
    cluster->live_blocks = grid->cluster_size;
    cluster->vigil = (Vigil){0};
    cluster->long_turns = 0;
    // Neighbouring blocks and successive launches get different tags.
    uint64_t tag = (number + grid->generation * UINT64_C(331)) % TAGS;
    cluster->shared_window = grid->layout->shared + (tag << TAG_SHIFT);
    FOR_EACH_BLOCK(block, cluster, grid)
        start_block(worker, block, number * grid->cluster_size + block->rank);
    return cluster;
}

// After a failure, threads are left wherever they were.
static void abandon(Worker *worker, Block *block)
{
    for (Warp *warp = block->warps; warp < block->warps + worker->grid->warp_count; warp++)
        FOR_EACH_STRAND(strand, warp)
            control_retire(worker, warp, strand->frame, strand->lanes);
    for (Barrier *barrier = block->barriers; barrier < block->barriers + BARRIER_COUNT; barrier++) {
        clock_release(barrier->arrivals, 1);
        *barrier = (Barrier){0};
    }
}

void cluster_end(Worker *worker, Cluster *cluster)
{
    const Grid *grid = worker->grid;
    FOR_EACH_BLOCK(block, cluster, grid) {
        if (block->live_warps || grid->program->has_partial_barriers)
            abandon(worker, block);
        if (grid->program->has_asynchronous_operations) {
            async_release(block, grid->warp_count);
            mbarrier_release_all(block);
        }
        if (block->aliasing && grid->outcome != LAUNCH_OUT_OF_MEMORY) // it judges whole blocks
            aliasing_end_block(block->aliasing, &worker->witness);
        order_end_block(&block->order);
    }
    releases_clear(&cluster->releases);
    clock_release(cluster->arriving, 1);
    clock_release(cluster->arrived, 1);
    cluster->arriving = cluster->arrived = NULL;
    LIST_ADD(&worker->spare, cluster);
}
