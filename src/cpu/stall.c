// A cluster is stuck for certain if its state repeats while no global memory changes: its strands,
// the registers that steer their loops, and its shared and local memory. Brent's method finds the
// repeat. A short polling loop that never repeats, such as one with a counter, gets a time limit.
#include "cpu/stall.h"

#include <time.h>

#include "check/waits.h"
#include "cpu/cluster.h"
#include "cpu/warp.h"
#include "report/channel.h"

enum { SECONDS_OF_GRACE = 15 };

// Every strand has had a turn alone within this many; see rotate_strands.
enum { FAIR_TURNS = WARP_SIZE };

Spin *stall_note_poll(Worker *worker, const Op *op, uint64_t seen)
{
    Place place = place_of(worker->frame, op);
    uint64_t *remembered = &worker->warp->polls[scramble(place) % REMEMBERED_POLLS];
    seen = scramble(seen + place) + worker->warp->global_changes;
    if (*remembered != seen) {
        *remembered = seen;
        return NULL;
    }
    strand_spins(worker);
    Vigil *vigil = &worker->block->cluster->vigil;
    vigil->has_spin = true;
    vigil->spin.place = place;
    return &vigil->spin;
}

// The instructions' blocks, [first, last], of the outermost loop around `op`; just its own if none.
static void find_loop(const Code *code, const Op *op, uint32_t *first, uint32_t *last)
{
    const PtxFlow *flow = code->flow;
    uint32_t own = flow->block_of[info_of(op)->instruction];
    *first = *last = own;
    for (uint32_t number = own; number < flow->block_count; number++) {
        for (uint32_t way = 0; way < flow->blocks[number].successor_count; way++) {
            if (flow->blocks[number].successors[way] <= own) {
                *first = LESSER(*first, flow->blocks[number].successors[way]);
                *last = number;
            }
        }
    }
}

typedef LIST(Operand) Operands;

// The slots of the steering registers that the loop around `op` assigns.
static const Operands *loop_state(Worker *worker, const Code *code, const Op *op)
{
    Operands *state = map_get(&worker->loop_states, (uintptr_t)op);
    if (state)
        return state;
    state = NEW(Operands);
    map_put(&worker->loop_states, (uintptr_t)op, state);
    uint32_t first, last;
    find_loop(code, op, &first, &last);
    bool *is_listed = NEW_ARRAY(bool, code->register_bytes);
    for (const Op *other = code->ops; other < code->ops + code->op_count; other++) {
        uint32_t number = code->flow->block_of[info_of(other)->instruction];
        const PtxOperand *leaves[PTX_MOST_LEAVES];
        uint32_t count =
            number < first || number > last
                ? 0
                : ptx_leaves(&code->function->instructions[info_of(other)->instruction], leaves);
        for (uint32_t at = 0; at < count; at++) {
            uint32_t index = leaves[at]->index;
            if (leaves[at]->kind != PTX_OPERAND_REGISTER || !leaves[at]->is_written ||
                !code->steers[index])
                continue;
            Slot slot = code->slot_of[index];
            if (slot % BANK_COUNT == BANK_FRAME && !is_listed[slot])
                LIST_ADD(state, (Operand){slot, ptx_width(code->function->registers[index].type)});
            is_listed[slot % BANK_COUNT == BANK_FRAME ? slot : 1] = true;
        }
    }
    free(is_listed);
    return state;
}

static uint64_t hash_strand(Worker *worker, const Strand *strand, bool of_memory)
{
    uint64_t hash = strand->lanes;
    const Op *op = strand->op;
    for (const Frame *frame = strand->frame; frame; op = frame->call, frame = frame->caller) {
        hash = scramble(hash + (uintptr_t)op);
        if (of_memory) {
            hash = hash_bytes(frame->local, align_up(frame->local_size, 4) * WARP_SIZE, hash);
            continue;
        }
        FOR_EACH_ITEM(operand, loop_state(worker, frame->code, op))
            hash = hash_bytes(frame->registers + operand->slot,
                              operand->width ? operand->width * WARP_SIZE * sizeof(uint32_t)
                                             : sizeof(LaneMask),
                              hash);
    }
    return hash;
}

static uint64_t hash_cluster(Worker *worker, Cluster *cluster, bool of_memory)
{
    uint64_t hash = 0;
    FOR_EACH_BLOCK(block, cluster, worker->grid) {
        if (of_memory && block->shared)
            hash = hash_bytes(block->shared, worker->grid->shared_size, hash);
        FOR_EACH_LANE(index, block->live_warps) {
            hash = scramble(hash);
            FOR_EACH_STRAND(strand, &block->warps[index]) // in any order
                hash += hash_strand(worker, strand, of_memory);
        }
    }
    return hash;
}

static void restart(Vigil *vigil)
{
    vigil->turns = vigil->window = 0;
    vigil->is_stuck = false;
}

void stall_watch(Worker *worker, Cluster *cluster, bool has_progress)
{
    Vigil *vigil = &cluster->vigil;
    if (has_progress) {
        *vigil = (Vigil){0};
        return;
    }
    if (!atomic_load_explicit(&worker->grid->stall->is_watching, memory_order_relaxed))
        worker->grid->stall->is_watching = true;
    if (vigil->is_stuck)
        return;
    uint64_t registers = hash_cluster(worker, cluster, false);
    if (++vigil->turns >= 2 * vigil->window) {
        vigil->is_repeating = vigil->has_matched || (vigil->is_repeating && vigil->window < 2);
        vigil->has_matched = false;
        vigil->window = vigil->turns;
        vigil->registers = registers;
        vigil->memory = vigil->window > FAIR_TURNS ? hash_cluster(worker, cluster, true) : 0;
    } else if (registers == vigil->registers) {
        vigil->has_matched = vigil->is_repeating = true;
        vigil->is_stuck = vigil->turns >= vigil->window + FAIR_TURNS &&
                          vigil->memory == hash_cluster(worker, cluster, true);
    }
}

static uint64_t seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (uint64_t)now.tv_sec;
}

static bool is_stuck(Worker *worker)
{
    const Launch *launch = worker->grid->launch;
    bool is_overdue = seconds_now() - worker->idle_since > SECONDS_OF_GRACE;
    if (worker->spun_on_host) // the host may yet write, even from another thread while one waits
        return launch->host_is_waiting && launch->host_is_waiting() && is_overdue;
    bool is_certain = true;
    FOR_EACH_ITEM(cluster, &worker->resident)
        is_certain &= (*cluster)->vigil.is_stuck;
    return is_certain || (worker->spun_briefly && is_overdue);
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
    for (size_t at = 0; at < worker->loop_states.capacity; at++) {
        Operands *state = worker->loop_states.entries[at].value;
        if (state)
            free(state->items);
        free(state);
    }
    map_release(&worker->loop_states);
}

// Returns whether every worker has now been stuck since the same epoch.
static bool declare_stuck(Worker *worker)
{
    Stall *stall = worker->grid->stall;
    pthread_mutex_lock(&stall->lock);
    bool is_current = stall->epoch == worker->seen_epoch;
    if (is_current && stall->stuck_epoch != worker->seen_epoch) {
        stall->stuck_epoch = worker->seen_epoch;
        stall->stuck_workers = 0;
    }
    stall->stuck_workers += is_current && !worker->is_stuck;
    worker->is_stuck = true;
    bool all_are = is_current && stall->stuck_workers == stall->workers;
    pthread_mutex_unlock(&stall->lock);
    return all_are;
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
        worker->idle_since = seconds_now();
        worker->is_stuck = false;
        FOR_EACH_ITEM(cluster, &worker->resident)
            restart(&(*cluster)->vigil);
    } else if (!has_hope && is_stuck(worker) && declare_stuck(worker)) {
        const Launch *launch = worker->grid->launch;
        if (!launch->other_work_waits || !launch->other_work_waits())
            stall_report(worker, worker->resident.items, worker->resident.count);
        else if (worker_fail(worker, LAUNCH_UNSUPPORTED))
            report_unsupported(
                "`%s` waits for ever, perhaps for work in another stream, and the CPU "
                "engine runs one launch at a time; launch what it waits for first",
                launch->kernel->name);
    }
}

static void list_waiters(Waits *waits, Block *block)
{
    static const WaitKind kinds[] = {[STRAND_READY] = WAIT_IN_LOOP,
                                     [STRAND_YIELDED] = WAIT_IN_LOOP,
                                     [STRAND_AT_BARRIER] = WAIT_AT_BARRIER,
                                     [STRAND_AT_EXCHANGE] = WAIT_FOR_LANES,
                                     [STRAND_AT_CLUSTER_BARRIER] = WAIT_FOR_CLUSTER};
    const Vigil *vigil = &block->cluster->vigil;
    FOR_EACH_LANE(index, block->live_warps) {
        Warp *warp = &block->warps[index];
        FOR_EACH_STRAND(strand, warp) {
            Wait wait = {.kind = kinds[strand->state],
                         .place = place_of(strand->frame, strand->op),
                         .thread = thread_of(warp, first_lane(strand->lanes)),
                         .threads = lane_count(strand->lanes)};
            if (wait.kind == WAIT_AT_BARRIER) {
                const Barrier *barrier = &block->barriers[strand->awaited];
                wait.barrier = strand->awaited;
                wait.arrived = barrier->arrived * WARP_SIZE;
                wait.expected = barrier->expected * WARP_SIZE;
            }
            if (wait.kind == WAIT_IN_LOOP && vigil->has_spin)
                wait.spin = &vigil->spin;
            waits_add(waits, wait);
        }
    }
}

void stall_report(Worker *worker, Cluster *const *clusters, size_t count)
{
    const Grid *grid = worker->grid;
    if (!worker_fail(worker, LAUNCH_DEADLOCKED))
        return;
    Waits waits = {0};
    bool is_certain = true;
    for (size_t at = 0; at < count; at++) {
        is_certain &= clusters[at]->vigil.is_stuck || !clusters[at]->vigil.has_spin;
        FOR_EACH_BLOCK(block, clusters[at], grid)
            list_waiters(&waits, block);
    }
    uint32_t started = grid->next_cluster;
    waits.unstarted_blocks =
        started < grid->cluster_count ? (grid->cluster_count - started) * grid->cluster_size : 0;
    waits.seconds = is_certain && !worker->spun_on_host ? 0 : SECONDS_OF_GRACE;
    waits_report_deadlock(&worker->witness, &waits);
}
