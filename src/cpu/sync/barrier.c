// Barriers (PTX ISA 9.7.13.1 and 9.7.13.3). A warp arrives when all its living lanes have.
#include "cpu/sync/barrier.h"

#include "cpu/cluster.h"
#include "cpu/stall.h"
#include "cpu/warp.h"

static const BarrierForm *form_of(const Op *op)
{
    return op->detail->extra;
}

// Completing a block's barrier

static void reduce(Worker *worker, Block *block, uint32_t warps)
{
    unsigned ayes = 0, all = 0;
    for (unsigned gives = 0; gives < 2; gives++) {
        FOR_EACH_LANE(index, warps) {
            Warp *warp = &block->warps[index];
            FOR_EACH_STRAND(strand, warp) {
                const OpDetail *detail = strand->op->detail;
                if (!form_of(strand->op)->reduces)
                    continue;
                Registers registers = registers_of(worker, warp, strand);
                uint64_t result = ptx_has(detail->instruction, PTX_MOD_POPC)  ? ayes
                                  : ptx_has(detail->instruction, PTX_MOD_AND) ? ayes == all
                                                                              : ayes != 0;
                FOR_EACH_LANE(lane, gives ? strand->lanes : 0)
                    operand_set(&registers, &detail->operands[0], lane, result);
                FOR_EACH_LANE(lane, gives ? 0 : strand->lanes)
                    ayes += (unsigned)operand_get(
                        &registers, &detail->operands[detail->operand_count - 1], lane);
                all += gives ? 0 : lane_count(strand->lanes);
            }
        }
    }
}

// Warps that have exited count as arrived only if the barrier had to wait for that.
static uint32_t warps_counted_by_exit(const Block *block, const Barrier *barrier)
{
    if (barrier->expected && barrier->arrived >= barrier->expected)
        return 0;
    return (uint32_t)low_bits(block->order.warp_count) & ~block->live_warps & ~barrier->present;
}

static void order_some_warps(Block *block, Barrier *barrier)
{
    FOR_EACH_LANE(index, warps_counted_by_exit(block, barrier))
        clock_absorb(&barrier->arrivals, order_snapshot(block->warps[index].order, ALL_LANES));
    order_named_barrier(&block->order, barrier->waiting, &barrier->arrivals);
}

// What all warps wait at, and whether they should be waiting at the same.
typedef struct {
    Phase phase;
    bool reduces;
} Gathering;

static NEVER_INLINE Gathering inspect_mixed(Worker *worker, Block *block, const Barrier *barrier)
{
    Gathering gathering = {0};
    const Warp *first_warp = &block->warps[first_lane(barrier->waiting)];
    const Strand *first = &first_warp->strands[0];
    bool is_reported = !worker->grid->checks_sync;
    FOR_EACH_LANE(index, barrier->waiting) {
        FOR_EACH_STRAND(strand, &block->warps[index]) {
            gathering.phase.reads |= info_of(strand->op)->phase.reads;
            gathering.phase.atomics |= info_of(strand->op)->phase.atomics;
            gathering.reduces |= form_of(strand->op)->reduces;
            // A function's barrier is another one in each call, as it would be if it were inlined.
            if (is_reported || !form_of(strand->op)->is_strict || !form_of(first->op)->is_strict ||
                place_of(strand->frame, strand->op) == place_of(first->frame, first->op))
                continue;
            waits_report_divergence(&worker->witness, wait_of(first_warp, first),
                                    wait_of(&block->warps[index], strand));
            is_reported = true;
        }
    }
    return gathering;
}

static void release(Worker *worker, Block *block, Barrier *barrier)
{
    const Grid *grid = worker->grid;
    Gathering gathering = {0};
    if (barrier->is_mixed)
        gathering = inspect_mixed(worker, block, barrier);
    else if (barrier->waiting)
        gathering = (Gathering){info_of(barrier->op)->phase, form_of(barrier->op)->reduces};
    if (gathering.reduces)
        reduce(worker, block, barrier->waiting);
    if (lane_count(barrier->waiting | warps_counted_by_exit(block, barrier)) ==
        block->order.warp_count) {
        order_block_barrier(&block->order);
        block_forget_accesses(block);
        block->phase = grid->cluster_size == 1 ? gathering.phase : EVERY_ACCESS;
    } else if (grid->checks_races) {
        order_some_warps(block, barrier);
    }
    FOR_EACH_LANE(index, barrier->waiting) {
        Warp *warp = &block->warps[index];
        FOR_EACH_STRAND(strand, warp) { // they are at different ops or frames, and stay so
            strand->op++;
            strand->awaited = 0;
            strand->state = STRAND_READY;
        }
    }
    block->ready_warps |= barrier->waiting;
    if (barrier->arrivals)
        clock_release(barrier->arrivals, 1);
    *barrier = (Barrier){0};
}

static void release_if_complete(Worker *worker, Block *block, Barrier *barrier)
{
    bool is_full = barrier->expected && barrier->arrived >= barrier->expected;
    bool has_all_living = !(block->live_warps & ~barrier->present);
    if (barrier->arrived &&
        (is_full || (has_all_living && barrier->expected <= block->order.warp_count)))
        release(worker, block, barrier);
}

// Arriving

// All living lanes of the warp are at barrier `number`.
static void warp_arrives(Worker *worker, Warp *warp, unsigned number)
{
    Block *block = warp->block;
    Barrier *barrier = &block->barriers[number];
    const Strand *strand = &warp->strands[0];
    const BarrierForm *form = form_of(strand->op);
    if (form->count) {
        Registers registers = registers_of(worker, warp, strand);
        barrier->expected =
            (unsigned)((operand_get(&registers, form->count, first_lane(strand->lanes)) +
                        WARP_SIZE - 1) /
                       WARP_SIZE);
    }
    barrier->arrived++;
    barrier->present |= UINT32_C(1) << warp_index(warp);
    if (form->waits) {
        Place place = place_of(strand->frame, strand->op);
        barrier->is_mixed |=
            warp->strand_count > 1 || (barrier->waiting && barrier->place != place);
        barrier->op = strand->op;
        barrier->place = place;
        barrier->waiting |= UINT32_C(1) << warp_index(warp);
    } else {
        if (worker->grid->checks_races)
            clock_absorb(&barrier->arrivals, order_snapshot(warp->order, ALL_LANES));
        warp_wake(warp, STRAND_AT_BARRIER, ALL_LANES, 1);
    }
    release_if_complete(worker, block, barrier);
}

static void arrive_if_gathered(Worker *worker, Warp *warp)
{
    FOR_EACH_STRAND(strand, warp)
        if (strand->state != STRAND_AT_BARRIER || strand->awaited != warp->strands[0].awaited)
            return;
    warp_arrives(worker, warp, warp->strands[0].awaited);
}

const Op *barrier_arrive_at(Worker *worker, const Op *op, unsigned number)
{
    strand_split(worker, worker->registers.active, op, STRAND_AT_BARRIER, number);
    arrive_if_gathered(worker, worker->warp);
    return op;
}

const Op *barrier_arrive(Registers *registers, const Op *op)
{
    uint64_t number = operand_get(registers, form_of(op)->number, first_lane(registers->active));
    return barrier_arrive_at(worker_of(registers), op, number % NAMED_BARRIERS);
}

// The cluster's barrier

static void release_cluster_if_complete(const Grid *grid, Cluster *cluster)
{
    FOR_EACH_BLOCK(block, cluster, grid)
        FOR_EACH_LANE(index, block->live_warps)
            if (block->warps[index].live & ~block->warps[index].at_cluster_barrier)
                return;
    clock_add(&cluster->arrived, cluster->arriving);
    FOR_EACH_BLOCK(block, cluster, grid) {
        FOR_EACH_LANE(index, block->live_warps) {
            block->warps[index].at_cluster_barrier = 0;
            warp_wake(&block->warps[index], STRAND_AT_CLUSTER_BARRIER, ALL_LANES, 0);
        }
    }
}

const Op *cluster_barrier_arrive(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    Warp *warp = worker->warp;
    Cluster *cluster = worker->block->cluster;
    if (worker->grid->checks_races)
        clock_absorb(&cluster->arriving,
                     ptx_has(op->detail->instruction, PTX_MOD_RELAXED)
                         ? order_fenced(warp->order, registers->active, SCOPE_CLUSTER)
                         : order_snapshot(warp->order, registers->active));
    warp->at_cluster_barrier |= registers->active;
    release_cluster_if_complete(worker->grid, cluster);
    worker->stop = NULL; // strands of this warp may have woken
    return op + 1;
}

const Op *cluster_barrier_wait(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    if (registers->active & worker->warp->at_cluster_barrier) {
        strand_split(worker, registers->active, op, STRAND_AT_CLUSTER_BARRIER, 0);
        return op;
    }
    order_learn(worker->warp->order, registers->active, worker->block->cluster->arrived);
    return op + 1;
}

void barrier_after_exit(Worker *worker, LaneMask lanes)
{
    const Grid *grid = worker->grid;
    Warp *warp = worker->warp;
    Block *block = warp->block;
    if (warp->strand_count) {
        arrive_if_gathered(worker, warp);
    } else {
        block->live_warps &= ~(UINT32_C(1) << warp_index(warp));
        block->cluster->live_blocks -= !block->live_warps;
        for (unsigned number = 0; block->live_warps && number < grid->program->barrier_count;
             number++)
            release_if_complete(worker, block, &block->barriers[number]);
    }
    if (!grid->program->has_cluster_barrier)
        return;
    if (grid->checks_races)
        clock_absorb(&block->cluster->arriving, order_snapshot(warp->order, lanes));
    release_cluster_if_complete(grid, block->cluster);
}

// Barriers for the whole block, but with different numbers, hold each other up for ever.
static bool report_rival_barriers(Worker *worker, Block *block)
{
    const Warp *first_warp = NULL;
    const Strand *first = NULL;
    FOR_EACH_LANE(index, block->live_warps) {
        FOR_EACH_STRAND(strand, &block->warps[index]) {
            if (strand->state != STRAND_AT_BARRIER || form_of(strand->op)->count)
                continue;
            if (first && strand->awaited != first->awaited) {
                if (worker_fail(worker, LAUNCH_DEADLOCKED))
                    waits_report_divergence(&worker->witness, wait_of(first_warp, first),
                                            wait_of(&block->warps[index], strand));
                return true;
            }
            first = strand;
            first_warp = &block->warps[index];
        }
    }
    return false;
}

void barrier_break_stalemate(Worker *worker, Cluster *cluster)
{
    FOR_EACH_BLOCK(block, cluster, worker->grid)
        if (report_rival_barriers(worker, block))
            return;
    stall_report_stalemate(worker, cluster);
}
