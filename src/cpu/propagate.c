// Where an instruction only moves or masks bits, its own handler works out which of the result's
// are undefined, on a copy of its operands. So no instruction's meaning is written twice.
#include "cpu/propagate.h"

#include "cpu/failure.h"
#include "cpu/taint.h"

enum { MOST_OPERANDS = 10, SLOT_BYTES = WARP_SIZE * sizeof(uint64_t) };

typedef struct {
    const Op *op;
    const Operand *operands;
    unsigned count;
    uint32_t data;    // a bit for each operand that carries data
    LaneMask lanes;   // in which some input is undefined
    LaneMask spoiled; // in which the whole result is
    uint64_t values[MOST_OPERANDS][WARP_SIZE];
    uint64_t bits[MOST_OPERANDS][WARP_SIZE]; // of the inputs; of the results when it is done
    Taint taints[WARP_SIZE];
} Flow;

static bool is_result(const Flow *flow, unsigned at)
{
    return flow->operands[at].source->is_written;
}

static uint64_t type_mask(const Operand *operand)
{
    return low_bits(ptx_type(operand->source->type)->bits);
}

static uint32_t data_leaves(const PtxInstruction *instruction)
{
    uint32_t data = 0, first = 0;
    for (uint32_t position = 0; position < instruction->operand_count; position++) {
        const PtxOperand *leaves[PTX_MOST_LEAVES];
        uint32_t count = ptx_operand_leaves(&instruction->operands[position], leaves);
        if (ptx_row(instruction->opcode)->data_operands >> position & 1)
            data |= (uint32_t)low_bits(count) << first;
        first += count;
    }
    return data;
}

static void gather_inputs(const Worker *worker, Flow *flow, LaneMask lanes)
{
    for (unsigned at = 0; at < flow->count; at++) {
        const Operand *operand = &flow->operands[at];
        LaneMask tainted = is_result(flow, at) ? 0 : taint_lanes(worker->frame, operand);
        FOR_EACH_LANE(lane, lanes) {
            flow->values[at][lane] = operand_get(&worker->registers, operand, lane);
            flow->bits[at][lane] =
                tainted & lane_bit(lane)
                    ? taint_bits(worker->frame, operand, lane) & type_mask(operand)
                    : 0;
            if (!flow->bits[at][lane])
                continue;
            Taint taint = taint_origin(worker->frame, operand, lane);
            if (!(flow->lanes & lane_bit(lane)) || taint.is_computed)
                flow->taints[lane] = taint;
            flow->lanes |= lane_bit(lane);
        }
    }
}

// Runs the op on `values`, where it also leaves its results.
static void evaluate(const Flow *flow, uint64_t values[MOST_OPERANDS][WARP_SIZE])
{
    _Alignas(64) char bank[MOST_OPERANDS + 1][SLOT_BYTES] = {0};
    Registers registers = {.banks[BANK_FRAME] = bank[0], .active = flow->lanes};
    Operand operands[MOST_OPERANDS];
    OpDetail detail = *flow->op->detail;
    detail.operands = operands;
    detail.carry = MOST_OPERANDS * SLOT_BYTES;
    Op op = {.detail = &detail};
    for (unsigned at = 0; at < flow->count; at++) {
        operands[at] =
            (Operand){at * SLOT_BYTES, flow->operands[at].width, flow->operands[at].source};
        if (at < OP_SLOTS)
            op.slots[at] = operands[at].slot;
        // A handler may take an immediate from lane 0, whether or not that is active.
        operand_set(&registers, &operands[at], 0, values[at][first_lane(flow->lanes)]);
        FOR_EACH_LANE(lane, flow->lanes)
            operand_set(&registers, &operands[at], lane, values[at][lane]);
    }
    Handler *handler = flow->op->unguarded ? flow->op->unguarded : flow->op->run;
    // That one needs a whole worker, and is about to end the launch.
    if (handler != fail_as_unsupported)
        handler(&registers, &op);
    for (unsigned at = 0; at < flow->count && is_result(flow, at); at++)
        FOR_EACH_LANE(lane, flow->lanes)
            values[at][lane] = operand_get(&registers, &operands[at], lane);
}

// Compilers multiply and divide by shifting. A shift by whole bytes may only be packing.
static void mark_scaling(Flow *flow)
{
    FOR_EACH_LANE(lane, flow->lanes)
        if (flow->bits[1][lane] == type_mask(&flow->operands[1]) && flow->values[2][lane] % 8)
            flow->taints[lane].is_computed = true;
}

static void move_bits(Flow *flow)
{
    PtxOpcode opcode = flow->op->detail->instruction->opcode;
    if (opcode == PTX_SHL || opcode == PTX_SHR)
        mark_scaling(flow);
    for (unsigned at = 0; at < flow->count; at++) {
        FOR_EACH_LANE(lane, flow->data >> at & 1 || is_result(flow, at) ? 0 : flow->lanes) {
            flow->spoiled |= flow->bits[at][lane] ? lane_bit(lane) : 0;
            flow->bits[at][lane] = flow->values[at][lane];
        }
    }
    evaluate(flow, flow->bits);
}

// A result bit is undefined if some choice for the undefined input bits changes it.
static void mask_bits(Flow *flow)
{
    uint64_t trial[MOST_OPERANDS][WARP_SIZE], first[MOST_OPERANDS][WARP_SIZE];
    uint32_t inputs = 0;
    for (unsigned at = 0; at < flow->count; at++)
        FOR_EACH_LANE(lane, flow->lanes)
            inputs |= flow->bits[at][lane] ? UINT32_C(1) << at : 0;
    uint32_t choice = 0;
    do {
        for (unsigned at = 0; at < flow->count; at++)
            FOR_EACH_LANE(lane, flow->lanes)
                trial[at][lane] = choice >> at & 1 ? flow->values[at][lane] | flow->bits[at][lane]
                                                   : flow->values[at][lane] & ~flow->bits[at][lane];
        evaluate(flow, trial);
        for (unsigned at = 0; at < flow->count && is_result(flow, at); at++) {
            FOR_EACH_LANE(lane, flow->lanes) {
                first[at][lane] = choice ? first[at][lane] : trial[at][lane];
                flow->bits[at][lane] |= first[at][lane] ^ trial[at][lane];
            }
        }
        choice = (choice - inputs) & inputs; // the next subset
    } while (choice);
}

static bool is_defined_zero(const Flow *flow, unsigned at, unsigned lane)
{
    return !flow->bits[at][lane] && !(flow->values[at][lane] & type_mask(&flow->operands[at]));
}

static void carry_up(Flow *flow)
{
    PtxOpcode opcode = flow->op->detail->instruction->opcode;
    FOR_EACH_LANE(lane, flow->lanes) {
        bool is_zero = (opcode == PTX_MUL || opcode == PTX_MAD) &&
                       (is_defined_zero(flow, 1, lane) || is_defined_zero(flow, 2, lane));
        uint64_t bits = 0;
        for (unsigned at = is_zero ? 3 : 1; at < flow->count; at++)
            bits |= flow->bits[at][lane];
        flow->bits[0][lane] = bits | -bits;
        flow->taints[lane].is_computed = true;
    }
}

static bool differ_for_certain(const Flow *flow, unsigned left, unsigned lane)
{
    uint64_t undefined = flow->bits[left][lane] | flow->bits[left + 1][lane];
    return (flow->values[left][lane] ^ flow->values[left + 1][lane]) & ~undefined &
           type_mask(&flow->operands[left]);
}

// The least or the greatest value that an integer input may have.
static uint64_t extreme_of(const Flow *flow, unsigned at, unsigned lane, bool is_greatest)
{
    const PtxTypeRow *type = ptx_type(flow->operands[at].source->type);
    uint64_t sign = (uint64_t)(type->class == PTX_SIGNED) << (type->bits - 1);
    uint64_t bits = flow->bits[at][lane];
    return (flow->values[at][lane] & ~bits) | (bits & (is_greatest ? ~sign : sign));
}

// An order is decided if the extremes agree. Compilers test the top field of a word that way.
static LaneMask lanes_of_open_order(const Flow *flow, unsigned left)
{
    uint64_t trials[2][MOST_OPERANDS][WARP_SIZE];
    for (unsigned side = 0; side < 2; side++) {
        for (unsigned at = 0; at < flow->count; at++)
            FOR_EACH_LANE(lane, flow->lanes)
                trials[side][at][lane] =
                    at < left ? 0 : extreme_of(flow, at, lane, (at == left) == side);
        evaluate(flow, trials[side]);
    }
    LaneMask open = 0;
    for (unsigned at = 0; at < left; at++)
        FOR_EACH_LANE(lane, flow->lanes)
            open |= trials[0][at][lane] != trials[1][at][lane] ? lane_bit(lane) : 0;
    return open;
}

static void compare_bits(Flow *flow)
{
    const PtxInstruction *instruction = flow->op->detail->instruction;
    bool is_equality = ptx_has(instruction, PTX_MOD_EQ) || ptx_has(instruction, PTX_MOD_NE);
    unsigned left = is_result(flow, 1) ? 2 : 1, combined = left + 2;
    flow->spoiled = is_equality ? 0 : lanes_of_open_order(flow, left);
    FOR_EACH_LANE(lane, flow->lanes)
        if ((combined < flow->count && flow->bits[combined][lane]) ||
            (is_equality && !differ_for_certain(flow, left, lane)))
            flow->spoiled |= lane_bit(lane);
}

// Whether the result is a pair of 16-bit values that have nothing to do with each other.
static bool gives_halves(const Flow *flow)
{
    const PtxInstruction *instruction = flow->op->detail->instruction;
    const PtxTypeRow *type = ptx_type(instruction->types[0]);
    bool takes_halves = instruction->opcode != PTX_CVT || flow->count == 3;
    return type->bits == 32 && type->elements == 2 && takes_halves &&
           flow->operands[0].width == PTX_WIDTH_32 && instruction->opcode != PTX_MOV;
}

static void mix_halves(Flow *flow)
{
    enum { HALF_BITS = 16, LOW = 0xffff };
    bool packs = flow->op->detail->instruction->opcode == PTX_CVT; // the high half comes first
    FOR_EACH_LANE(lane, flow->lanes) {
        uint64_t all = 0;
        for (unsigned at = 1; at < flow->count; at++)
            all |= flow->bits[at][lane];
        bool is_high = packs ? flow->bits[1][lane] : all >> HALF_BITS;
        bool is_low = packs ? flow->bits[2][lane] : all & LOW;
        flow->bits[0][lane] = (is_high ? (uint64_t)LOW << HALF_BITS : 0) | (is_low ? LOW : 0);
        flow->taints[lane].is_computed = true;
    }
}

static void apply_rule(Flow *flow)
{
    const PtxInstruction *instruction = flow->op->detail->instruction;
    bool computes = ptx_row(instruction->opcode)->family == PTX_COMPUTES;
    if (gives_halves(flow)) {
        mix_halves(flow);
        return;
    }
    switch (computes ? ptx_definedness(instruction) : PTX_MIXES_BITS) {
    case PTX_MOVES_BITS:
        flow->data = data_leaves(instruction);
        move_bits(flow);
        break;
    case PTX_MASKS_BITS:
        mask_bits(flow);
        break;
    case PTX_CARRIES_UP:
        carry_up(flow);
        break;
    case PTX_COMPARES_BITS:
        compare_bits(flow);
        break;
    case PTX_MIXES_BITS:
        flow->spoiled = flow->lanes;
    }
}

void propagate(Worker *worker, const Op *op, LaneMask lanes, LaneMask undecided)
{
    Frame *frame = worker->frame;
    Flow flow;
    flow.op = op;
    flow.operands = op->detail->operands;
    flow.count = op->detail->operand_count;
    flow.lanes = flow.spoiled = 0;
    LaneMask suspects = 0;
    for (unsigned at = 0; at < flow.count; at++)
        suspects |= is_result(&flow, at) ? 0 : taint_lanes(frame, &flow.operands[at]);
    // Only a mov of many pieces has more operands; its results count as defined.
    if (flow.count <= MOST_OPERANDS)
        gather_inputs(worker, &flow, lanes & suspects);
    if (flow.lanes)
        apply_rule(&flow);
    FOR_EACH_LANE(lane, undecided)
        flow.taints[lane] = taint_origin(frame, &(Operand){op->guard, PTX_WIDTH_PREDICATE}, lane);
    flow.spoiled |= undecided;
    for (unsigned at = 0; at < flow.count && is_result(&flow, at); at++) {
        taint_clear(frame, &flow.operands[at], lanes & ~flow.lanes);
        FOR_EACH_LANE(lane, flow.lanes | undecided) {
            bool is_spoiled = flow.spoiled & lane_bit(lane);
            flow.taints[lane].is_computed |= is_spoiled;
            taint_set(worker, frame, &flow.operands[at], lane,
                      is_spoiled ? UINT64_MAX : flow.bits[at][lane], flow.taints[lane]);
        }
    }
}
