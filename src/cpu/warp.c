// A warp's list of strands, and the loop that runs ops.
#include "cpu/warp.h"

#include "cpu/sync/exchange.h"
#include "cpu/taint.h"
#include "cpu/trace.h"

#define NO_STOP ((const Op *)UINTPTR_MAX) // NOLINT(performance-no-int-to-ptr)

void warp_park(Warp *warp, Strand strand)
{
    uint32_t bit = UINT32_C(1) << warp_index(warp);
    if (strand.state == STRAND_READY)
        warp->block->ready_warps |= bit;
    else if (strand.state == STRAND_YIELDED)
        warp->block->yielded_warps |= bit;
    FOR_EACH_STRAND(other, warp) {
        if (other->op == strand.op && other->frame == strand.frame &&
            other->state == strand.state && other->awaited == strand.awaited) {
            other->lanes |= strand.lanes;
            return;
        }
    }
    warp->strands[warp->strand_count++] = strand;
}

void warp_wake(Warp *warp, StrandState state, LaneMask lanes, int advance)
{
    for (unsigned at = warp->strand_count; at-- > 0;) {
        Strand strand = warp->strands[at];
        if (strand.state != state || !(strand.lanes & lanes))
            continue;
        warp->strands[at] = warp->strands[--warp->strand_count];
        warp_park(warp, (Strand){strand.op + advance, strand.frame, strand.lanes});
    }
}

LaneMask warp_lanes_in(const Warp *warp, StrandState state)
{
    LaneMask lanes = 0;
    for (unsigned at = 0; at < warp->strand_count; at++)
        lanes |= warp->strands[at].state == state ? warp->strands[at].lanes : 0;
    return lanes;
}

void strand_split(Worker *worker, LaneMask lanes, const Op *op, StrandState state, uint32_t awaited)
{
    warp_park(worker->warp, (Strand){op, worker->frame, lanes, awaited, state});
    worker->registers.active &= ~lanes;
    if (!worker->registers.active)
        worker->stop = NULL;
    else if (state == STRAND_READY && op < worker->stop)
        worker->stop = op;
}

// Lanes inside a call are behind those that have returned from it.
static bool runs_before(const Strand *a, const Strand *b)
{
    return a->frame->depth != b->frame->depth ? a->frame->depth > b->frame->depth : a->op < b->op;
}

// Takes the earliest ready strand out of the list, and sets it to stop where it meets the next.
ALWAYS_INLINE const Op *take_strand(Worker *worker, Warp *warp)
{
    Strand *best = NULL;
    FOR_EACH_STRAND(strand, warp)
        if (strand->state == STRAND_READY && (!best || runs_before(strand, best)))
            best = strand;
    if (!best)
        return NULL;
    const Op *op = best->op;
    worker->frame = best->frame;
    worker->registers.banks[BANK_FRAME] = best->frame->registers;
    worker->registers.active = best->lanes;
    if (best != &warp->strands[--warp->strand_count])
        *best = warp->strands[warp->strand_count];
    worker->stop = NO_STOP;
    FOR_EACH_STRAND(strand, warp)
        if (strand->state == STRAND_READY && strand->frame == worker->frame &&
            strand->op < worker->stop)
            worker->stop = strand->op;
    return op;
}

static const Op *run_counting(Worker *worker, const Op *op)
{
    while (op < worker->stop) {
        worker->instructions += op->detail->instruction ? lane_count(worker->registers.active) : 0;
        op = taint_step(worker, op);
    }
    return op;
}

void warp_run(Worker *worker, Warp *warp)
{
    enum { COST_OF_YIELDING = 64 };
    Registers *registers = &worker->registers;
    registers->banks[BANK_WARP] = warp->specials - BANK_WARP;
    worker->warp = warp;
    worker->budget = warp->budget;
    while (!launch_has_failed(worker) && worker->budget > 0) {
        const Op *op = take_strand(worker, warp);
        if (!op) {
            if (warp_lanes_in(warp, STRAND_AT_EXCHANGE) && exchange_break_stalemate(worker))
                continue;
            warp->block->ready_warps &= ~(UINT32_C(1) << warp_index(warp));
            break;
        }
        worker->yield_at = warp->due_to_yield & registers->active ? INT32_MAX : 0;
        if (UNLIKELY(worker->tracer))
            op = trace_run(worker, op);
        else if (UNLIKELY(worker->counts_instructions))
            op = run_counting(worker, op);
        else if (UNLIKELY(worker->frame->tainted_slots))
            op = taint_run(worker, op);
        else
            while (op < worker->stop)
                op = op->run(registers, op);
        if (!registers->active)
            continue;
        bool yields = worker->yield_at && !worker->stop;
        warp->due_to_yield &= yields ? ~registers->active : ALL_LANES;
        // Only the last strand pays, or the first could spend every turn while another may go on.
        if (yields && worker->spun_on_global && !warp_lanes_in(warp, STRAND_READY))
            worker->budget -= COST_OF_YIELDING;
        warp_park(warp, (Strand){op, worker->frame, registers->active, 0,
                                 yields ? STRAND_YIELDED : STRAND_READY});
    }
    warp->budget = worker->budget;
}
