// Runs computing instructions one lane at a time.
#include "cpu/compute/general.h"

#include "cpu/compute/host_rounding.h"

enum { MOST_MOVED_BITS = 512 };

static void read_input(const Registers *registers, const Operand *operand,
                       uint64_t *restrict values)
{
    const void *data = slot_data(registers, operand->slot);
    if (operand->width == PTX_WIDTH_64)
        copy_wides(values, data, ALL_LANES);
    else if (operand->width == PTX_WIDTH_32)
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            values[lane] = ((const uint32_t *)data)[lane];
    else
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            values[lane] = -operand_get(registers, operand, lane);
}

const Op *run_lane_by_lane(Registers *registers, const Op *op)
{
    const OpDetail *detail = op->detail;
    const Plan *plan = detail->extra;
    const Meaning *meaning = &plan->meaning;
    uint64_t inputs[MOST_INPUTS][WARP_SIZE] = {0};
    for (unsigned nth = plan->result_count; nth < detail->operand_count; nth++)
        read_input(registers, &detail->operands[nth], inputs[nth - plan->result_count]);
    Operand carry = {detail->carry, PTX_WIDTH_PREDICATE};
    FOR_EACH_LANE(at, registers->active) {
        Lane lane = {
            inputs[0][at], inputs[1][at],
            inputs[2][at], inputs[3][at],
            inputs[4][at], .carry = meaning->uses_carry && operand_get(registers, &carry, at)};
        uint64_t result = meaning->on_halves
                              ? on_both_halves(meaning->function, &meaning->form, &lane)
                              : meaning->function(&meaning->form, &lane);
        operand_set(registers, &detail->operands[0], at, result);
        if (plan->result_count > 1)
            operand_set(registers, &detail->operands[1], at, lane.second);
        if (form_has(&meaning->form, FORM_CC))
            operand_set(registers, &carry, at, lane.carry);
    }
    return op + 1;
}

// No compiler can move arithmetic out from between the two calls: it is behind a pointer.
const Op *run_rounded(Registers *registers, const Op *op)
{
    const Plan *plan = op->detail->extra;
    host_round(plan->host_rounding);
    const Op *next = plan->inner(registers, op);
    host_round(ROUND_NEAREST);
    return next;
}

static unsigned bits_of(const Operand *operand)
{
    return ptx_type(operand->source->type)->bits;
}

// A mov between any lists: the inputs are laid end to end and cut up again.
const Op *run_mov_of_pieces(Registers *registers, const Op *op)
{
    const Plan *plan = op->detail->extra;
    const Operand *results = op->detail->operands, *inputs = results + plan->result_count;
    const Operand *end = results + op->detail->operand_count;
    FOR_EACH_LANE(lane, registers->active) {
        uint64_t whole[MOST_MOVED_BITS / 64] = {0};
        unsigned at = 0;
        for (const Operand *input = inputs; input < end; at += bits_of(input++))
            whole[at / 64] |= (operand_get(registers, input, lane) & low_bits(bits_of(input)))
                              << at % 64;
        at = 0;
        for (const Operand *result = results; result < inputs; at += bits_of(result++))
            operand_set(registers, result, lane, whole[at / 64] >> at % 64);
    }
    return op + 1;
}

bool is_mov_of_pieces(const OpDetail *detail, unsigned result_count)
{
    unsigned bits[2] = {0};
    for (unsigned at = 0; at < detail->operand_count; at++)
        bits[at < result_count] += bits_of(&detail->operands[at]);
    return detail->instruction->opcode == PTX_MOV && detail->instruction->modifier_count == 0 &&
           bits[0] == bits[1] && bits[0] <= MOST_MOVED_BITS;
}
