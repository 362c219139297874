// The undefined bits of a frame's registers, and what each op does with them.
#include "cpu/taint.h"

#include <string.h>

#include "cpu/propagate.h"

typedef struct {
    uint64_t bits;
    Taint taint;
} Spot;

static size_t index_of(const Code *code, Slot slot)
{
    if (slot < code->predicate_bytes)
        return slot / sizeof(LaneMask);
    return code->predicate_bytes / sizeof(LaneMask) +
           (slot - code->predicate_bytes) / (WARP_SIZE * sizeof(uint32_t));
}

static size_t slot_count(const Code *code)
{
    return index_of(code, code->register_bytes);
}

// The spots follow the masks, and are touched only where a mask says so.
static Spot *spot_of(const Frame *frame, const Operand *operand, unsigned lane)
{
    Spot *spots = (Spot *)(frame->shade + align_up(slot_count(frame->code), 2));
    return &spots[index_of(frame->code, operand->slot) * WARP_SIZE + lane];
}

LaneMask taint_lanes(const Frame *frame, const Operand *operand)
{
    if (!frame->tainted_slots || operand->slot % BANK_COUNT != BANK_FRAME)
        return 0;
    return frame->shade[index_of(frame->code, operand->slot)];
}

uint64_t taint_bits(const Frame *frame, const Operand *operand, unsigned lane)
{
    return spot_of(frame, operand, lane)->bits;
}

Taint taint_origin(const Frame *frame, const Operand *operand, unsigned lane)
{
    return spot_of(frame, operand, lane)->taint;
}

void taint_clear(Frame *frame, const Operand *operand, LaneMask lanes)
{
    if (!(taint_lanes(frame, operand) & lanes))
        return;
    LaneMask *tainted = &frame->shade[index_of(frame->code, operand->slot)];
    *tainted &= ~lanes;
    frame->tainted_slots -= !*tainted;
}

void taint_set(Worker *worker, Frame *frame, const Operand *operand, unsigned lane, uint64_t bits,
               Taint taint)
{
    bits &= operand->width == PTX_WIDTH_PREDICATE ? 1 : low_bits(32 * operand->width);
    if (!bits || operand->source->kind == PTX_OPERAND_SINK ||
        operand->slot % BANK_COUNT != BANK_FRAME) {
        taint_clear(frame, operand, lane_bit(lane));
        return;
    }
    if (!frame->shade) {
        size_t count = align_up(slot_count(frame->code), 2);
        frame->shade = try_allocate(count * (sizeof(LaneMask) + WARP_SIZE * sizeof(Spot)));
        if (!frame->shade)
            return;
    }
    if (!frame->tainted_slots && frame == worker->frame && !worker->is_careful)
        worker->stop = NULL; // so that the strand starts again, carefully
    LaneMask *tainted = &frame->shade[index_of(frame->code, operand->slot)];
    frame->tainted_slots += !*tainted;
    *tainted |= lane_bit(lane);
    *spot_of(frame, operand, lane) = (Spot){bits, taint};
}

void taint_clear_frame(Frame *frame)
{
    memset(frame->shade, 0, slot_count(frame->code) * sizeof(LaneMask));
    frame->tainted_slots = 0;
}

static void clear_results(Frame *frame, const OpDetail *detail, LaneMask lanes)
{
    for (const Operand *operand = detail->operands;
         operand < detail->operands + detail->operand_count; operand++)
        if (operand->source->is_written)
            taint_clear(frame, operand, lanes);
}

void taint_clear_results(Worker *worker, const Op *op)
{
    if (worker->frame->tainted_slots)
        clear_results(worker->frame, op->detail, worker->registers.active);
}

void taint_report(Worker *worker, Taint taint, Use use, Place place, unsigned lane)
{
    undefined_report(&worker->witness, &worker->sources, taint, use, place,
                     thread_of(worker->warp, lane), 1);
}

// A value is reported once, and counts as defined from then on.
static void require_defined(Worker *worker, const Op *op, const Operand *operand, LaneMask lanes,
                            Use use)
{
    Frame *frame = worker->frame;
    uint64_t relevant = operand->source && operand->source->type
                            ? low_bits(ptx_type(operand->source->type)->bits)
                            : UINT64_MAX;
    FOR_EACH_LANE(lane, lanes & taint_lanes(frame, operand))
        if (taint_bits(frame, operand, lane) & relevant)
            taint_report(worker, taint_origin(frame, operand, lane), use, place_of(frame, op),
                         lane);
    taint_clear(frame, operand, lanes);
}

// Requires all that an instruction reads to be defined, but for the data that it only carries.
static void check_inputs(Worker *worker, const Op *op, LaneMask lanes)
{
    const PtxInstruction *instruction = op->detail->instruction;
    const PtxRow *row = ptx_row(instruction->opcode);
    const Operand *operand = op->detail->operands;
    for (uint32_t position = 0; position < instruction->operand_count; position++) {
        const PtxOperand *whole = &instruction->operands[position], *leaves[PTX_MOST_LEAVES];
        bool is_carried =
            (row->data_operands >> position & 1) ||
            (row->family == PTX_EXCHANGES && position == 1 && instruction->opcode != PTX_ELECT) ||
            (row->family == PTX_MULTIPLIES_MATRICES && whole->kind == PTX_OPERAND_LIST);
        Use use = whole->kind == PTX_OPERAND_ADDRESS ? USE_ADDRESS
                  : row->family == PTX_BRANCHES      ? USE_BRANCH
                                                     : USE_OPERAND;
        uint32_t count = ptx_operand_leaves(whole, leaves);
        for (; count && operand < op->detail->operands + op->detail->operand_count;
             count--, operand++)
            if (!is_carried && operand->source->is_read)
                require_defined(worker, op, operand, lanes, use);
    }
}

static bool is_pure(const PtxInstruction *instruction)
{
    PtxOpcode opcode = instruction->opcode;
    return ptx_row(opcode)->family == PTX_COMPUTES || opcode == PTX_CVTA ||
           opcode == PTX_ISSPACEP || opcode == PTX_MAPA || opcode == PTX_GETCTARANK;
}

static bool touches_taint(const Frame *frame, const OpDetail *detail, LaneMask lanes)
{
    for (const Operand *operand = detail->operands;
         operand < detail->operands + detail->operand_count; operand++)
        if (taint_lanes(frame, operand) & lanes)
            return true;
    return false;
}

static void prepare(Worker *worker, const Op *op)
{
    const PtxInstruction *instruction = op->detail->instruction;
    Frame *frame = worker->frame;
    LaneMask lanes = worker->registers.active, undecided = 0;
    Operand guard = {op->guard, PTX_WIDTH_PREDICATE};
    if (instruction->guard != PTX_UNGUARDED) {
        if (is_pure(instruction))
            undecided = lanes & taint_lanes(frame, &guard);
        else
            require_defined(worker, op, &guard, lanes, USE_BRANCH);
        LaneMask passing = *(const LaneMask *)slot_data(&worker->registers, op->guard);
        lanes &= instruction->guard_negated ? ~passing : passing;
    }
    if (!undecided && !touches_taint(frame, op->detail, lanes))
        return;
    if (is_pure(instruction)) {
        propagate(worker, op, lanes, undecided);
        return;
    }
    check_inputs(worker, op, lanes);
    PtxFamily family = ptx_row(instruction->opcode)->family;
    if (family != PTX_EXCHANGES && family != PTX_MULTIPLIES_MATRICES &&
        instruction->opcode != PTX_ATOM)
        clear_results(frame, op->detail, lanes);
}

const Op *taint_step(Worker *worker, const Op *op)
{
    worker->is_careful = true;
    if (worker->frame->tainted_slots && op->detail->instruction)
        prepare(worker, op);
    op = op->run(&worker->registers, op);
    worker->is_careful = false;
    return op;
}

const Op *taint_run(Worker *worker, const Op *op)
{
    while (op < worker->stop && worker->frame->tainted_slots)
        op = taint_step(worker, op);
    return op;
}
