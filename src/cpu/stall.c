// A cluster is stuck for certain if its fingerprints repeat while no global memory changes. Brent's
// method finds the repeat. Polling loops that never repeat, since they count, read the clock or
// change global memory, get a time limit.
#include "cpu/stall.h"

#include <time.h>

#include "check/waits.h"
#include "cpu/cluster.h"
#include "cpu/fingerprint.h"
#include "cpu/memory/region.h"
#include "cpu/warp.h"
#include "report/channel.h"

// Seconds of this worker's own time, so that a busy machine causes no deadlock. Loops that watch
// the device's clock and sleep get less, once that clock is beyond any likely timeout.
enum { SECONDS_OF_GRACE = 15, SECONDS_FOR_SLEEPERS = 2, DEVICE_SECONDS = 60 };

// Every strand has had a turn alone within this many; see rotate_strands.
enum { FAIR_TURNS = WARP_SIZE, TURNS_OF_SPIN = 8 * FAIR_TURNS };

// A new place takes over an entry at random, so that even a loop with more polls than there are
// entries finds one of its own again.
static Poll *poll_at(Worker *worker, Place place)
{
    Poll *polls = worker->warp->polls;
    for (Poll *poll = polls; poll < polls + REMEMBERED_POLLS; poll++)
        if (poll->place == place)
            return poll;
    Poll *poll = &polls[scramble(++worker->polls_replaced) % REMEMBERED_POLLS];
    poll->place = place;
    return poll;
}

Spin *stall_note_poll(Worker *worker, const Op *op, uint64_t seen)
{
    Place place = place_of(worker->frame, op);
    Warp *warp = worker->warp;
    Poll *poll = poll_at(worker, place);
    seen = scramble(seen + ((uint64_t)worker->block->order.id << 32 | place));
    bool is_news = poll->seen != seen, is_busy = poll->global_changes != warp->global_changes;
    poll->seen = seen;
    poll->global_changes = warp->global_changes;
    if (is_news) {
        warp->spinning &= ~worker->registers.active;
        return NULL;
    }
    if (!is_busy)
        strand_spins(worker, op);
    worker->spun_busily |= is_busy;
    worker->block->cluster->vigil.has_spin = true;
    warp->spinning |= worker->registers.active;
    warp->spin.place = place;
    return &warp->spin;
}

static void restart_all(Worker *worker)
{
    FOR_EACH_ITEM(cluster, &worker->resident) {
        Vigil *vigil = &(*cluster)->vigil;
        vigil->turns = vigil->window = 0;
        vigil->is_stuck = false;
    }
}

// Waits that have ended must not show in a report.
static void forget_spins(const Grid *grid, Cluster *cluster)
{
    FOR_EACH_BLOCK(block, cluster, grid)
        FOR_EACH_LANE(index, block->live_warps)
            block->warps[index].spinning = 0;
}

// Plain loads do not show as polls. But once a cluster's regions are cleared, only those of its
// loop fill again.
static void clear_regions(Worker *worker, Cluster *cluster)
{
    FOR_EACH_BLOCK(block, cluster, worker->grid)
        for (uint32_t at = 0; at < worker->grid->program->region_count; at++)
            region_clear(worker, &block->regions[at]);
}

static bool has_region_of_host(const Grid *grid, Cluster *cluster)
{
    FOR_EACH_BLOCK(block, cluster, grid)
        for (uint32_t at = 0; at < grid->program->region_count; at++)
            if (block->regions[at].span && region_is_host_visible(&block->regions[at]))
                return true;
    return false;
}

static void look_for_repeat(Worker *worker, Cluster *cluster)
{
    Vigil *vigil = &cluster->vigil;
    uint64_t registers = fingerprint_of_registers(worker, cluster);
    if (++vigil->turns >= 2 * vigil->window) {
        vigil->is_repeating = vigil->has_matched || (vigil->is_repeating && vigil->window < 2);
        vigil->has_matched = false;
        vigil->window = vigil->turns;
        vigil->registers = registers;
        vigil->memory = vigil->window > FAIR_TURNS ? fingerprint_of_memory(worker, cluster) : 0;
        if (vigil->window > FAIR_TURNS)
            clear_regions(worker, cluster);
    } else if (registers == vigil->registers) {
        vigil->has_matched = vigil->is_repeating = true;
        vigil->is_stuck = !vigil->is_busy && vigil->turns >= vigil->window + FAIR_TURNS &&
                          vigil->turns % TURNS_OF_SPIN >= FAIR_TURNS &&
                          vigil->memory == fingerprint_of_memory(worker, cluster);
        worker->has_read_host |= vigil->is_stuck && has_region_of_host(worker->grid, cluster);
    }
    if (vigil->turns % TURNS_OF_SPIN == 1)
        forget_spins(worker->grid, cluster);
}

// For a turn that changed global memory: whether it only waited, as with a count of its tries.
static bool is_busy_wait(Worker *worker, Cluster *cluster)
{
    Vigil *vigil = &cluster->vigil;
    uint64_t registers = worker->spun_busily ? fingerprint_of_registers(worker, cluster) : 0;
    if (!registers || registers != vigil->busy_registers) {
        *vigil = (Vigil){.busy_registers = registers};
        return false;
    }
    vigil->is_stuck = false;
    return vigil->is_busy = worker->spun_briefly = true;
}

bool stall_watch(Worker *worker, Cluster *cluster, bool has_changed_memory)
{
    if (has_changed_memory && !is_busy_wait(worker, cluster))
        return true;
    if (!atomic_load_explicit(&worker->grid->stall->is_watching, memory_order_relaxed))
        worker->grid->stall->is_watching = true;
    if (!cluster->vigil.is_stuck)
        look_for_repeat(worker, cluster);
    return false;
}

static uint64_t seconds_of(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec;
}

static void start_time_limits(Worker *worker)
{
    worker->idle_since.seconds = seconds_of(CLOCK_MONOTONIC_COARSE);
    worker->idle_since.work_seconds = seconds_of(CLOCK_THREAD_CPUTIME_ID);
    worker->idle_since.time = worker->time;
    worker->idle_since.shared_changes = worker->shared_changes;
    worker->idle_since.clock_readings = worker->clock_readings;
}

static bool has_overslept(const Worker *worker)
{
    return worker->clock_readings != worker->idle_since.clock_readings &&
           worker->time - worker->idle_since.time > DEVICE_SECONDS * UINT64_C(1000000000);
}

static bool is_overdue(const Worker *worker)
{
    uint64_t seconds = seconds_of(CLOCK_THREAD_CPUTIME_ID) - worker->idle_since.work_seconds;
    bool watches_clock = worker->clock_readings != worker->idle_since.clock_readings;
    return ((worker->spun_briefly || watches_clock) && seconds > SECONDS_OF_GRACE) ||
           (has_overslept(worker) && seconds >= SECONDS_FOR_SLEEPERS);
}

// A thread that computes for a long time while others wait for it is no part of a deadlock.
static bool all_threads_wait(const Grid *grid, Cluster *cluster)
{
    FOR_EACH_BLOCK(block, cluster, grid) {
        FOR_EACH_LANE(index, block->live_warps) {
            const Warp *warp = &block->warps[index];
            LaneMask running =
                warp_lanes_in(warp, STRAND_READY) | warp_lanes_in(warp, STRAND_YIELDED);
            if (running & ~warp->spinning)
                return false;
        }
    }
    return true;
}

// Even while one of its threads waits for the launch, another may write. No write of the host's
// moves the epoch, so once it has had its time, the clusters must show afresh that they are stuck.
static bool has_hope_in_host(Worker *worker)
{
    const Launch *launch = worker->grid->launch;
    bool is_late =
        launch->host_is_waiting && launch->host_is_waiting() &&
        seconds_of(CLOCK_MONOTONIC_COARSE) - worker->idle_since.seconds > SECONDS_OF_GRACE;
    bool was_late = worker->is_host_late;
    worker->is_host_late = is_late;
    if (is_late && !was_late)
        restart_all(worker);
    return !is_late || !was_late;
}

static bool is_stuck(Worker *worker)
{
    bool is_certain = true;
    FOR_EACH_ITEM(cluster, &worker->resident) {
        if (!(*cluster)->vigil.is_stuck && !all_threads_wait(worker->grid, *cluster))
            return false;
        is_certain &= (*cluster)->vigil.is_stuck;
    }
    if (!is_certain && worker->shared_changes != worker->idle_since.shared_changes)
        start_time_limits(worker);
    if (worker->has_read_host && has_hope_in_host(worker))
        return false;
    return is_certain || is_overdue(worker);
}

void stall_join(Worker *worker)
{
    Stall *stall = worker->grid->stall;
    worker->seen_epoch = UINT64_MAX;
    pthread_mutex_lock(&stall->lock);
    stall->workers++;
    stall->epoch++;
    pthread_mutex_unlock(&stall->lock);
}

void stall_leave(Worker *worker)
{
    Stall *stall = worker->grid->stall;
    pthread_mutex_lock(&stall->lock);
    stall->workers--;
    stall->epoch++;
    pthread_mutex_unlock(&stall->lock);
    fingerprint_release(worker);
}

void stall_list_waiters(Waits *waits, Block *block)
{
    static const WaitKind kinds[] = {[STRAND_READY] = WAIT_IN_LOOP,
                                     [STRAND_YIELDED] = WAIT_IN_LOOP,
                                     [STRAND_AT_BARRIER] = WAIT_AT_BARRIER,
                                     [STRAND_AT_EXCHANGE] = WAIT_FOR_LANES,
                                     [STRAND_AT_CLUSTER_BARRIER] = WAIT_FOR_CLUSTER};
    FOR_EACH_LANE(index, block->live_warps) {
        Warp *warp = &block->warps[index];
        FOR_EACH_STRAND(strand, warp) {
            Wait wait = wait_of(warp, strand);
            wait.kind = kinds[strand->state];
            if (wait.kind == WAIT_AT_BARRIER) {
                const Barrier *barrier = &block->barriers[strand->awaited];
                wait.barrier = strand->awaited;
                wait.arrived = barrier->arrived * WARP_SIZE;
                wait.expected = barrier->expected * WARP_SIZE;
            }
            if (wait.kind == WAIT_IN_LOOP && (warp->spinning & strand->lanes)) {
                wait.kind = WAIT_FOR_MEMORY;
                wait.spin = warp->spin;
                wait.place = warp->spin.place;
            }
            waits_add(waits, wait);
        }
    }
}

static void list_resident_waiters(Worker *worker, Waits *waits)
{
    FOR_EACH_ITEM(cluster, &worker->resident) {
        const Vigil *vigil = &(*cluster)->vigil;
        if (worker->has_read_host || (vigil->has_spin && !vigil->is_stuck))
            waits->seconds = has_overslept(worker) ? DEVICE_SECONDS : SECONDS_OF_GRACE;
        FOR_EACH_BLOCK(block, *cluster, worker->grid)
            stall_list_waiters(waits, block);
    }
}

static void report(Worker *worker, const Waits *waits)
{
    if (worker_fail(worker, LAUNCH_DEADLOCKED))
        waits_report_deadlock(&worker->witness, waits);
}

static uint32_t unstarted_blocks(const Grid *grid)
{
    uint32_t started = grid->next_cluster;
    return started < grid->cluster_count ? (grid->cluster_count - started) * grid->cluster_size : 0;
}

// Returns whether every worker has now been stuck since the same epoch, and then fills in `waits`.
static bool declare_stuck(Worker *worker, Waits *waits)
{
    Stall *stall = worker->grid->stall;
    pthread_mutex_lock(&stall->lock);
    bool is_current = stall->epoch == worker->seen_epoch;
    if (is_current && stall->stuck_epoch != worker->seen_epoch) {
        stall->stuck_epoch = worker->seen_epoch;
        stall->stuck_workers = 0;
        stall->waits = (Waits){0};
    }
    if (is_current && !worker->is_stuck) {
        stall->stuck_workers++;
        list_resident_waiters(worker, &stall->waits);
    }
    worker->is_stuck = true;
    bool all_are = is_current && stall->stuck_workers == stall->workers;
    if (all_are)
        *waits = stall->waits;
    pthread_mutex_unlock(&stall->lock);
    return all_are;
}

static void give_up_if_all_are_stuck(Worker *worker)
{
    const Launch *launch = worker->grid->launch;
    Waits waits;
    if (!declare_stuck(worker, &waits))
        return;
    waits.unstarted_blocks = unstarted_blocks(worker->grid);
    if (!launch->other_work_waits || !launch->other_work_waits())
        report(worker, &waits);
    else if (worker_fail(worker, LAUNCH_UNSUPPORTED))
        report_unsupported("`%s` waits for ever, perhaps for work in another stream, and the CPU "
                           "engine runs one launch at a time; launch what it waits for first",
                           launch->kernel->name);
}

void stall_after_round(Worker *worker, bool has_progress, bool has_hope)
{
    Stall *stall = worker->grid->stall;
    if (!stall->is_watching)
        return;
    if (has_progress)
        stall->epoch++;
    uint64_t epoch = stall->epoch;
    if (epoch != worker->seen_epoch) {
        worker->seen_epoch = epoch;
        start_time_limits(worker);
        worker->is_stuck = worker->is_host_late = false;
        restart_all(worker);
    } else if (!has_hope && is_stuck(worker)) {
        give_up_if_all_are_stuck(worker);
    }
}

void stall_report_stalemate(Worker *worker, Cluster *cluster)
{
    Waits waits = {0};
    FOR_EACH_BLOCK(block, cluster, worker->grid)
        stall_list_waiters(&waits, block);
    report(worker, &waits);
}
