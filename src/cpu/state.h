// What a launch holds while it runs: workers run clusters of blocks, whose warps split into
// strands.
#pragma once

#include "check/alias.h"
#include "check/race.h"
#include "check/undefined.h"
#include "check/waits.h"
#include "cpu/cpu.h"
#include "cpu/memory/addresses.h"
#include "cpu/memory/journal.h"
#include "cpu/program.h"
#include "memory/layout.h"

// One call of a function, by some lanes of a warp.
typedef struct Frame {
    const Code *code;
    const CallPath *path;
    struct Frame *caller; // also links free frames
    const Op *call;       // in the caller
    LaneMask lanes;       // that have not returned
    unsigned depth, serial;
    uint64_t identity; // no other frame of this worker has had it

    // Word n of local memory is a register-like row, `local[n]`. Undefined bits are set in a second
    // array of the same shape.
    uint32_t (*local)[WARP_SIZE], (*local_undefined)[WARP_SIZE];
    uint32_t local_size, local_capacity; // in bytes of one lane

    unsigned tainted_slots;
    LaneMask *shade; // by slot, the lanes with undefined bits; NULL until there are some

    LaneMask allocating; // the lanes whose stack may reach beyond the code's own local memory
    uint32_t tops[WARP_SIZE];
    _Alignas(64) char registers[];
} Frame;

typedef enum {
    STRAND_READY,
    STRAND_YIELDED, // it spins, so everybody else goes first
    STRAND_AT_BARRIER,
    STRAND_AT_EXCHANGE,
    STRAND_AT_CLUSTER_BARRIER,
} StrandState;

// Lanes that are at the same op of the same call.
typedef struct {
    const Op *op;
    Frame *frame;
    LaneMask lanes;
    uint32_t awaited; // the barrier's number, or the exchange's mask
    StrandState state;
} Strand;

// What a strong read last saw, and when.
typedef struct {
    Place place;
    uint64_t seen, global_changes;
} Poll;

enum { REMEMBERED_POLLS = 4 };

typedef struct Warp {
    LaneMask live, due_to_yield; // see strand_spins
    unsigned strand_count;
    int budget; // of loop iterations, in this turn
    struct Block *block;
    WarpOrder *order;
    char *specials;
    Frame *root;
    Strand strands[WARP_SIZE]; // all but the running one
    unsigned next_serial;
    LaneMask at_cluster_barrier; // arrived in the phase that is not complete
    uint64_t global_changes;
    Poll polls[REMEMBERED_POLLS];
    struct Trail *trail;
    struct AsyncQueue *async;
    LaneMask spinning; // lately, as in `spin`
    Spin spin;
} Warp;

// After the barriers that a kernel can name, there is one for each warpgroup.
enum { NAMED_BARRIERS = 16, BARRIER_COUNT = NAMED_BARRIERS + 8, MOST_CLUSTER_BLOCKS = 16 };

typedef struct {
    uint32_t waiting;  // warps
    uint32_t present;  // warps, waiting or not
    unsigned arrived;  // how often a warp arrived
    unsigned expected; // warps; 0 for all
    const Op *op;      // that they wait at,
    Place place;       // and by which calls they came there
    bool is_mixed;     // not all at the same one
    Clock *arrivals;   // of the warps that did not wait
} Barrier;

typedef struct {
    const PtxVariable *variable; // NULL if no array has this number
    uint32_t offset, size;
} SharedArray;

typedef struct Block {
    uint32_t live_warps, ready_warps, yielded_warps; // a bit each
    Phase phase;
    struct Region *regions; // by access site: the object that it last went to
    bool has_tagged_regions;
    struct Cluster *cluster;
    unsigned rank;
    char *specials;
    uint64_t local_window; // generic address 0 of thread 0's local memory
    Warp *warps;

    uint8_t *shared, *shared_undefined;
    uint32_t defined_up_to[MOST_SHARED_ARRAYS + 1]; // by array, from its start
    Shadow shadow;
    size_t shadow_size;
    Arena shadow_arena;
    Journal journal;
    Aliasing *aliasing;

    Barrier barriers[BARRIER_COUNT];
    Map mbarriers;
    unsigned async_count; // of its warps' operations in flight
    BlockOrder order;
} Block;

// The watch over a cluster whose turns change no global memory; see stall.c.
typedef struct {
    unsigned turns, window; // so far, and when the state was last remembered
    uint64_t registers, memory;
    bool has_matched, is_repeating, is_stuck;
    bool has_spin;
    uint64_t busy_registers; // after the last turn that polled in vain and changed memory
    bool is_busy;            // they were the same after the one before
} Vigil;

// The unit that a worker schedules. Without clusters in the launch it is one block.
typedef struct Cluster {
    uint32_t number;
    unsigned live_blocks;
    uint64_t shared_window;    // generic address of shared address 0
    Releases releases;         // through shared memory
    Clock *arriving, *arrived; // at the cluster barrier: so far, and when it last completed
    unsigned long_turns, rotations;
    Vigil vigil;
    Block blocks[];
} Cluster;

// What a launch's workers share.
typedef struct {
    const Launch *launch;
    Program *program;
    const Layout *layout;
    bool checks_races, checks_sync, checks_init, keeps_going;
    uint64_t seed;
    uint32_t generation;
    uint32_t thread_count, warp_count, shared_size; // of a block
    uint32_t cluster_size, cluster_count;
    SharedArray arrays[MOST_SHARED_ARRAYS + 1];
    uint32_t reserved_shared; // the address of what CUDA keeps for its libraries, if they ask
    bool writes_anywhere;     // otherwise only these:
    LIST(const Allocation *) writable;
    Allocation *workspace; // of a cooperative launch
    Inquiry inquiry;
    LaunchOrder order;
    struct Stall *stall;
    struct Garbage *garbage;
    uint64_t instructions; // with --count-instructions, at the end
    struct Pace *pace;     // NULL if nobody watches the time

    _Alignas(64) _Atomic LaunchOutcome outcome;
    _Alignas(64) atomic_uint next_cluster;
    atomic_uint resident_clusters;
    atomic_int moving_workers; // whose last round did not stall
    atomic_bool heap_ran_out;
} Grid;

typedef LIST(Cluster *) Clusters;

typedef struct Worker {
    Registers registers; // first, so that a handler finds its worker
    const Op *stop;      // the running strand goes on while its op is before this one
    int budget, yield_at;
    bool is_careful;       // see taint.h
    struct Tracer *tracer; // NULL without --trace
    Frame *frame;
    Warp *warp;
    Block *block;
    struct Region *regions; // the block's
    Grid *grid;

    // What the running turn has done.
    uint64_t shared_changes, global_changes;
    bool spun_on_global, spun_briefly, spun_busily;

    bool counts_instructions;
    uint64_t instructions; // that threads have run
    uint64_t random, time, frames_made;
    Clusters resident, spare;
    uint32_t next_claimed, end_claimed; // clusters that are this worker's to start
    Frame **free_frames;                // by code
    Map paths;                          // what places_enter has answered
    Map written;     // allocations that were not all defined, and heap blocks with logs
    Arena log_arena; // for global memory's race logs, which others read too
    Witness witness;
    Sources sources;

    // See stall.c.
    uint64_t seen_epoch, clock_readings; // those that can steer a thread
    struct {
        uint64_t seconds, work_seconds, time, shared_changes, clock_readings;
    } idle_since;
    bool has_read_host;  // strongly or in a repeating loop, since its last progress
    const Op *vain_poll; // the latest
    uint64_t polls_replaced;
    bool is_stuck, is_host_late;
    Map loop_states; // see fingerprint.c
} Worker;

ALWAYS_INLINE Worker *worker_of(Registers *registers)
{
    return (Worker *)registers;
}

static inline unsigned warp_index(const Warp *warp)
{
    return warp->order->index;
}

static inline ThreadId thread_of(const Warp *warp, unsigned lane)
{
    return (ThreadId){warp->block->order.id, warp_index(warp) * WARP_SIZE + lane};
}

static inline Place place_of(const Frame *frame, const Op *op)
{
    return frame->path->first_place + info_of(op)->instruction;
}

static inline Place place_of_site(const Frame *frame, const AccessSite *site)
{
    return frame->path->first_place + site->instruction;
}

// Generic address 0 of a lane's local memory.
static inline uint64_t local_window_of(const Worker *worker, const Warp *warp, unsigned lane)
{
    uint64_t tag =
        (warp->block->local_window + ((uint64_t)warp_index(warp) * WARP_SIZE << TAG_SHIFT)) %
        WINDOW_SIZE;
    return worker->grid->layout->local + tag + ((uint64_t)lane << TAG_SHIFT);
}

// A change that another thread may be waiting for.
static inline void worker_count_change(Worker *worker, bool is_global)
{
    worker->shared_changes += !is_global;
    worker->global_changes += is_global;
    worker->warp->global_changes += is_global;
}

// Only the schedule draws from this, and only with a seed.
static inline uint64_t worker_random(Worker *worker)
{
    return scramble(++worker->random);
}

// The registers of a strand of the worker's block that is not running.
static inline Registers registers_of(const Worker *worker, const Warp *warp, const Strand *strand)
{
    Registers registers = worker->registers;
    registers.banks[BANK_WARP] = warp->specials - BANK_WARP;
    registers.banks[BANK_FRAME] = strand->frame->registers;
    registers.active = strand->lanes;
    return registers;
}
