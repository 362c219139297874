// Lanes may reach an exchange in different strands, even at different instructions; the last to
// come carries it out for all.
#include "cpu/sync/exchange.h"

#include "cpu/matrix/matrix.h"
#include "cpu/sync/meeting.h"
#include "cpu/warp.h"

// Lanes only gather for a matrix instruction, at one and the same, and then run it together.
static bool is_at_matrix(const Strand *strand)
{
    PtxOpcode opcode = strand->op->detail->instruction->opcode;
    return ptx_row(opcode)->family == PTX_MULTIPLIES_MATRICES || opcode == PTX_WGMMA_WAIT_GROUP;
}

static bool is_same_exchange(const Strand *a, const Strand *b)
{
    if (is_at_matrix(a))
        return a->op == b->op && a->frame == b->frame;
    const PtxInstruction *x = a->op->detail->instruction, *y = b->op->detail->instruction;
    return a->state == b->state && a->awaited == b->awaited && x->opcode == y->opcode &&
           x->modifier_count == y->modifier_count && x->types[0] == y->types[0] &&
           memcmp(x->modifiers, y->modifiers, x->modifier_count * sizeof *x->modifiers) == 0;
}

// Collects the strands that wait together with `strand`, and returns their lanes.
static LaneMask collect_parts(Warp *warp, const Strand *strand, Strand parts[WARP_SIZE],
                              unsigned *count)
{
    LaneMask lanes = 0;
    *count = 0;
    FOR_EACH_STRAND(other, warp) {
        if (other->state == STRAND_AT_EXCHANGE && is_same_exchange(strand, other)) {
            parts[(*count)++] = *other;
            lanes |= other->lanes;
        }
    }
    return lanes;
}

// Carries out one exchange whose lanes are all there. Returns whether there was one.
static bool complete_one(Worker *worker)
{
    Warp *warp = worker->warp;
    FOR_EACH_STRAND(strand, warp) {
        Strand parts[WARP_SIZE];
        unsigned count;
        LaneMask lanes =
            strand->state == STRAND_AT_EXCHANGE ? collect_parts(warp, strand, parts, &count) : 0;
        if (lanes && !(strand->awaited & warp->live & ~lanes)) {
            bool is_done = !is_at_matrix(strand);
            if (is_done)
                meet(worker, parts, count);
            warp_wake(warp, STRAND_AT_EXCHANGE, lanes, is_done);
            return true;
        }
    }
    return false;
}

void exchange_retry(Worker *worker)
{
    while (complete_one(worker))
        continue;
}

bool exchange_break_stalemate(Worker *worker)
{
    Warp *warp = worker->warp;
    FOR_EACH_STRAND(strand, warp) {
        if (strand->state != STRAND_AT_EXCHANGE)
            continue;
        Strand parts[WARP_SIZE];
        unsigned count;
        LaneMask lanes = collect_parts(warp, strand, parts, &count),
                 absent = strand->awaited & warp->live & ~lanes;
        if (warp_lanes_in(warp, STRAND_YIELDED))
            return false;
        if (is_at_matrix(strand)) {
            matrix_report_absentees(worker, strand, absent);
            return true;
        }
        const Strand *other = warp->strands;
        while (!(other->lanes & absent))
            other++;
        if (worker->grid->checks_sync)
            waits_report_absentees(&worker->witness, wait_of(warp, strand), strand->awaited, absent,
                                   wait_of_lanes(warp, other, other->lanes & absent));
        meet(worker, parts, count);
        warp_wake(warp, STRAND_AT_EXCHANGE, lanes, 1);
        return true;
    }
    return false;
}

const Op *exchange_with_mask(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    const uint32_t *masks =
        slot_data(registers, op->detail->operands[op->detail->operand_count - 1].slot);
    bool has_waiters = false;
    for (LaneMask rest = registers->active; rest;) {
        LaneMask mask = masks[first_lane(rest)];
        Strand part = {op, worker->frame, rest & lanes_holding(masks, mask), mask};
        rest &= ~part.lanes;
        if ((part.lanes & ~mask) && worker->grid->checks_sync)
            waits_report_outsiders(&worker->witness,
                                   wait_of_lanes(worker->warp, &part, part.lanes & ~mask), mask);
        if (mask & worker->warp->live & ~part.lanes) {
            strand_split(worker, part.lanes, op, STRAND_AT_EXCHANGE, mask);
            has_waiters = true;
        } else {
            meet(worker, &part, 1);
        }
    }
    if (has_waiters) {
        exchange_retry(worker);
        worker->stop = NULL;
    }
    return op + 1;
}
