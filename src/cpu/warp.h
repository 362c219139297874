// Runs a warp's strands, earliest first, so that lanes which part meet again.
#pragma once

#include "cpu/failure.h"

#define FOR_EACH_STRAND(strand, warp)                                                       \
    for (Strand *strand = (warp)->strands; strand < (warp)->strands + (warp)->strand_count; \
         strand++)

// Until every strand waits, has yielded or has exited, or the warp's budget is spent.
void warp_run(Worker *worker, Warp *warp);

// Adds a strand, or merges it with its like.
void warp_park(Warp *warp, Strand strand);

// Removes the strands in `state` that hold any of `lanes`, and parks them ready at their op plus
// `advance`.
void warp_wake(Warp *warp, StrandState state, LaneMask lanes, int advance);

LaneMask warp_lanes_in(const Warp *warp, StrandState state);

// The threads in `lanes`, which are among the strand's.
static inline Wait wait_of_lanes(const Warp *warp, const Strand *strand, LaneMask lanes)
{
    return (Wait){.place = place_of(strand->frame, strand->op),
                  .thread = thread_of(warp, first_lane(lanes)),
                  .threads = lane_count(lanes)};
}

static inline Wait wait_of(const Warp *warp, const Strand *strand)
{
    return wait_of_lanes(warp, strand, strand->lanes);
}

// For handlers: takes `lanes` out of the running strand and parks them at `op`.
void strand_split(Worker *worker, LaneMask lanes, const Op *op, StrandState state,
                  uint32_t awaited);

// For handlers: ends the running strand, whose lanes are somewhere else now.
static inline void strand_vanish(Worker *worker)
{
    worker->registers.active = 0;
    worker->stop = NULL;
}

// A loop or function with a poll and no more ops than this does little but wait.
enum { BRIEF_OPS = 48 };

// The running lanes have polled in vain, so they yield at their next backward branch. That may be
// far off: a debug build polls in a function of its own, and one lane may poll for a whole warp.
static inline void strand_spins(Worker *worker, const Op *poll)
{
    worker->warp->due_to_yield |= worker->registers.active;
    worker->vain_poll = poll;
    worker->yield_at = INT32_MAX;
}
