// A worker runs one cluster to its end if it can. While all that it holds wait for others, it
// starts more, up to what the device would hold at once.
#include "cpu/schedule.h"

#include "base/settings.h"
#include "cpu/cluster.h"
#include "cpu/heap.h"
#include "cpu/pace.h"
#include "cpu/stall.h"
#include "cpu/sync/barrier.h"
#include "cpu/warp.h"

typedef enum { TURN_FINISHED, TURN_CUT_SHORT, TURN_STALLED } Turn;

// Loop iterations of one warp in one turn.
enum { FULL_BUDGET = 4096, SMALL_BUDGET = 64 };

// Choosing clusters

// A seed permutes clusters only within windows that the device could hold at once, since a block
// may wait for one with a lower index.
static uint32_t permuted(const Grid *grid, uint32_t position)
{
    uint32_t window = GREATER(grid->launch->resident_blocks / grid->cluster_size / 4, 1);
    uint32_t start = position / window * window, size = LESSER(window, grid->cluster_count - start);
    uint64_t key = scramble(grid->seed + start),
             mask = low_bits(32 - (unsigned)__builtin_clz(size));
    uint64_t place = position - start;
    do { // each step permutes the numbers up to `mask`; those beyond the window are stepped over
        place = (place * (key >> 32 | 1) + key) & mask;
        place ^= place >> 1;
    } while (place >= size);
    return start + (uint32_t)place;
}

// Neighbouring blocks touch neighbouring memory, so a worker takes several, unless blocks may wait
// for each other.
static void claim(Worker *worker)
{
    enum { LARGEST_CLAIM = 64 };
    Grid *grid = worker->grid;
    uint32_t taken = atomic_load_explicit(&grid->next_cluster, memory_order_relaxed);
    if (taken >= grid->cluster_count)
        return;
    uint32_t share = (grid->cluster_count - taken) / (4 * settings()->jobs);
    uint32_t count = grid->program->may_wait ? 1 : LESSER(share, LARGEST_CLAIM - 1) + 1;
    worker->next_claimed = atomic_fetch_add(&grid->next_cluster, count);
    worker->end_claimed = LESSER(worker->next_claimed + count, grid->cluster_count);
}

// A worker's first cluster is not counted among the resident ones, which spares a shared counter.
static bool admit(Worker *worker)
{
    Grid *grid = worker->grid;
    if (worker->resident.count && atomic_load(&grid->resident_clusters) + 1 >=
                                      grid->launch->resident_blocks / grid->cluster_size)
        return false;
    if (worker->next_claimed >= worker->end_claimed)
        claim(worker);
    if (worker->next_claimed >= worker->end_claimed)
        return false;
    if (worker->resident.count)
        atomic_fetch_add(&grid->resident_clusters, 1);
    uint32_t position = worker->next_claimed++;
    uint32_t number = grid->seed ? permuted(grid, position) : position;
    if (grid->launch->only_cluster_count)
        number = grid->launch->only_clusters[number];
    Cluster *cluster = cluster_start(worker, number);
    if (cluster)
        LIST_ADD(&worker->resident, cluster);
    return cluster;
}

// One turn

static unsigned choose_warp(Worker *worker, uint32_t warps)
{
    if (!worker->grid->seed)
        return first_lane(warps);
    for (uint64_t skipped = worker_random(worker) % lane_count(warps); skipped; skipped--)
        warps &= warps - 1;
    return first_lane(warps);
}

// Returns whether any warp ran. `spent` gathers the warps whose budget is gone.
static bool run_block(Worker *worker, Block *block, uint32_t *spent)
{
    bool has_run = false;
    worker_select_block(worker, block);
    for (uint32_t warps; (warps = block->ready_warps & ~*spent) && !launch_has_failed(worker);) {
        for (has_run = true; warps;) {
            unsigned index = choose_warp(worker, warps);
            warps &= ~(UINT32_C(1) << index);
            warp_run(worker, &block->warps[index]);
            *spent |= (uint32_t)(block->warps[index].budget <= 0) << index;
        }
    }
    return has_run;
}

typedef struct {
    bool has_spent, has_yielded;
} Pass;

// Runs every warp as far as it gets, then makes the strands that yielded ready for the next pass.
static Pass run_pass(Worker *worker, Cluster *cluster)
{
    const Grid *grid = worker->grid;
    uint32_t spent[MOST_CLUSTER_BLOCKS] = {0};
    for (bool has_run = true; has_run;) {
        has_run = false;
        FOR_EACH_BLOCK(block, cluster, grid)
            has_run |= run_block(worker, block, &spent[block->rank]) && grid->cluster_size > 1;
    }
    Pass pass = {0};
    FOR_EACH_BLOCK(block, cluster, grid) {
        pass.has_spent |= (spent[block->rank] & block->live_warps) != 0;
        pass.has_yielded |= block->yielded_warps != 0;
        FOR_EACH_LANE(index, block->yielded_warps)
            warp_wake(&block->warps[index], STRAND_YIELDED, ALL_LANES, 0);
        block->yielded_warps = 0;
    }
    return pass;
}

static void refill_budgets(Worker *worker, Cluster *cluster)
{
    const Grid *grid = worker->grid;
    bool is_brief = cluster->vigil.is_repeating || grid->launch->most_rounds;
    int budget = is_brief ? SMALL_BUDGET : FULL_BUDGET;
    FOR_EACH_BLOCK(block, cluster, grid)
        for (unsigned index = 0; index < grid->warp_count; index++)
            block->warps[index].budget = budget;
}

// A loop may be a wait without looking like one. Now and then each strand gets the next turn alone.
static void rotate_strands(const Grid *grid, Cluster *cluster)
{
    cluster->rotations++;
    FOR_EACH_BLOCK(block, cluster, grid) {
        FOR_EACH_LANE(index, block->ready_warps) {
            Warp *warp = &block->warps[index];
            LaneMask favourite = lane_bit(cluster->rotations % WARP_SIZE);
            FOR_EACH_STRAND(strand, warp) {
                if (strand->state == STRAND_READY && !(strand->lanes & favourite) &&
                    (warp_lanes_in(warp, STRAND_READY) & favourite)) {
                    strand->state = STRAND_YIELDED;
                    block->yielded_warps |= UINT32_C(1) << index;
                }
            }
        }
    }
}

static Turn judge_long_turn(Worker *worker, Cluster *cluster)
{
    enum { TURNS_WITH_POLLS = 16, TURNS_WITHOUT = 256 };
    const Grid *grid = worker->grid;
    bool polls = grid->program->may_wait || cluster->vigil.has_spin;
    unsigned patience = polls ? TURNS_WITH_POLLS : TURNS_WITHOUT;
    if (!cluster->vigil.is_repeating && ++cluster->long_turns % patience)
        return TURN_CUT_SHORT;
    rotate_strands(grid, cluster);
    return TURN_STALLED;
}

static Turn take_turn(Worker *worker, Cluster *cluster)
{
    uint64_t global_changes = worker->global_changes;
    worker->spun_on_global = worker->spun_busily = false;
    refill_budgets(worker, cluster);
    for (;;) {
        uint64_t changes = worker->shared_changes + worker->global_changes;
        Pass pass = run_pass(worker, cluster);
        if (!cluster->live_blocks || launch_has_failed(worker))
            return TURN_FINISHED;
        bool is_idle = worker->global_changes == global_changes;
        if (pass.has_spent && !(worker->spun_on_global && is_idle))
            return judge_long_turn(worker, cluster);
        if (pass.has_spent && cluster->vigil.is_repeating)
            rotate_strands(worker->grid, cluster);
        if (pass.has_spent ||
            (pass.has_yielded && changes == worker->shared_changes + worker->global_changes))
            return TURN_STALLED;
        if (!pass.has_yielded)
            barrier_break_stalemate(worker, cluster);
    }
}

// One round

typedef struct {
    bool has_progress; // that another cluster could be waiting for
    bool all_stalled;
} Round;

static Round run_round(Worker *worker)
{
    Round round = {.all_stalled = true};
    Clusters *resident = &worker->resident;
    size_t kept = 0, count = resident->count;
    worker->spun_briefly = false;
    for (size_t at = 0; at < count; at++) {
        Cluster *cluster = resident->items[at];
        uint64_t changes = worker->global_changes;
        Turn turn = take_turn(worker, cluster);
        bool has_progress = turn == TURN_FINISHED ||
                            stall_watch(worker, cluster, changes != worker->global_changes);
        round.has_progress |= has_progress;
        round.all_stalled &= turn == TURN_STALLED;
        if (turn == TURN_FINISHED) {
            cluster_end(worker, cluster);
            continue;
        }
        resident->items[kept++] = cluster;
    }
    if (count > GREATER(kept, 1))
        atomic_fetch_sub(&worker->grid->resident_clusters, (unsigned)(count - GREATER(kept, 1)));
    resident->count = kept;
    // The thread that waits for the host need not get a turn in every round.
    worker->has_read_host &= !round.has_progress;
    return round;
}

// What the stalled clusters wait for may be running on another worker, so that gets a moment first,
// and a long one while any worker is still moving.
static bool admit_more(Worker *worker, unsigned stalled_rounds)
{
    enum { PATIENCE = 16, LONG_PATIENCE = 4096 };
    const Grid *grid = worker->grid;
    unsigned patience = grid->moving_workers ? LONG_PATIENCE : PATIENCE;
    if (stalled_rounds < patience && settings()->jobs > 1 && !grid->launch->is_cooperative)
        return true;
    size_t wanted = worker->resident.count, admitted = 0;
    while (admitted < wanted && admit(worker))
        admitted++;
    return admitted;
}

// With a seed several clusters are resident from the start, so that their turns interleave.
static bool fill_up(Worker *worker)
{
    enum { MOST_INTERLEAVED = 4 };
    size_t wanted = worker->grid->seed ? 1 + worker_random(worker) % MOST_INTERLEAVED : 1;
    while (worker->resident.count < wanted && !launch_has_failed(worker) && admit(worker))
        continue;
    return worker->resident.count;
}

void schedule_run(Worker *worker)
{
    enum { ROUNDS_PER_YIELD = 256 }; // on a busy machine each costs a whole time slice
    stall_join(worker);
    unsigned stalled_rounds = 0;
    worker->grid->moving_workers++;
    for (uint64_t rounds = 1; fill_up(worker); rounds++) {
        if (rounds == worker->grid->launch->most_rounds)
            worker_fail(worker, LAUNCH_DEADLOCKED);
        if (UNLIKELY(worker->grid->pace))
            pace_check(worker);
        heap_pause_if_due(worker->grid);
        Round round = run_round(worker);
        if (round.all_stalled == !stalled_rounds)
            worker->grid->moving_workers += round.all_stalled ? -1 : 1;
        stalled_rounds = round.all_stalled ? stalled_rounds + 1 : 0;
        bool has_hope = !round.all_stalled || admit_more(worker, stalled_rounds);
        stall_after_round(worker, round.has_progress, has_hope);
        if (round.all_stalled && !round.has_progress && stalled_rounds % ROUNDS_PER_YIELD == 0)
            sched_yield();
    }
    worker->grid->moving_workers -= !stalled_rounds;
    stall_leave(worker);
}
