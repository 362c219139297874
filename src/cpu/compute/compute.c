// Chooses the handler of a computing instruction, and runs lane by lane the forms that have no
// specialized one.
#include "cpu/compute/compute.h"

#include <fenv.h>

#include "cpu/compute/convert.h"
#include "cpu/compute/specialized.h"

typedef struct {
    Meaning meaning;
    unsigned result_count;
    Handler *inner; // what run_rounded calls
    int host_rounding;
} Plan;

enum { MOST_RESULTS = 2, MOST_INPUTS = 5, MOST_MOVED_BITS = 512 };

static uint64_t input_of(const Registers *registers, const Operand *operand, unsigned lane)
{
    uint64_t value = operand_get(registers, operand, lane);
    return operand->width == PTX_WIDTH_PREDICATE ? -value : value;
}

static const Op *run_lane_by_lane(Registers *registers, const Op *op)
{
    const OpDetail *detail = op->detail;
    const Plan *plan = detail->extra;
    const Meaning *meaning = &plan->meaning;
    Operand carry = {detail->carry, PTX_WIDTH_PREDICATE};
    FOR_EACH_LANE(at, registers->active) {
        Lane lane = {.carry = meaning->uses_carry && operand_get(registers, &carry, at)};
        uint64_t *inputs[MOST_INPUTS] = {&lane.a, &lane.b, &lane.c, &lane.d, &lane.e};
        for (unsigned nth = plan->result_count; nth < detail->operand_count; nth++)
            *inputs[nth - plan->result_count] = input_of(registers, &detail->operands[nth], at);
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
static const Op *run_rounded(Registers *registers, const Op *op)
{
    const Plan *plan = op->detail->extra;
    fesetround(plan->host_rounding);
    const Op *next = plan->inner(registers, op);
    fesetround(FE_TONEAREST);
    return next;
}

static unsigned bits_of(const Operand *operand)
{
    return ptx_type(operand->source->type)->bits;
}

// A mov between any lists: the inputs are laid end to end and cut up again.
static const Op *run_mov_of_pieces(Registers *registers, const Op *op)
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

static bool is_mov_of_pieces(const OpDetail *detail, unsigned result_count)
{
    unsigned bits[2] = {0};
    for (unsigned at = 0; at < detail->operand_count; at++)
        bits[at < result_count] += bits_of(&detail->operands[at]);
    return detail->instruction->opcode == PTX_MOV && detail->instruction->modifier_count == 0 &&
           bits[0] == bits[1] && bits[0] <= MOST_MOVED_BITS;
}

// Only .f32 and .f64 results are rounded by the host.
static bool needs_host_rounding(const Form *form)
{
    return form->rounding != ROUND_NEAREST && form_has(form, FORM_ROUNDS) && !is_narrow(form->type);
}

Handler *compute_choose(Arena *arena, OpDetail *detail)
{
    Plan plan = {0};
    while (plan.result_count < detail->operand_count &&
           detail->operands[plan.result_count].source->is_written)
        plan.result_count++;
    Handler *handler = NULL;
    if (!meaning_of(detail->instruction, &plan.meaning)) {
        handler = is_mov_of_pieces(detail, plan.result_count) ? run_mov_of_pieces : NULL;
    } else if (plan.result_count <= MOST_RESULTS &&
               detail->operand_count - plan.result_count <= MOST_INPUTS) {
        Form *form = &plan.meaning.form;
        static const int modes[] = {
            [ROUND_TO_ZERO] = FE_TOWARDZERO, [ROUND_DOWN] = FE_DOWNWARD, [ROUND_UP] = FE_UPWARD};
        bool is_rounded = needs_host_rounding(form);
        if (is_rounded) {
            plan.host_rounding = modes[form->rounding];
            form->rounding = ROUND_NEAREST;
        }
        Handler *specialized = specialized_handler(&plan.meaning, detail);
        if (specialized && !is_rounded)
            return specialized;
        plan.inner = specialized ? specialized : run_lane_by_lane;
        handler = is_rounded ? run_rounded : plan.inner;
    }
    if (handler)
        detail->extra = arena_copy(arena, &plan, sizeof plan);
    return handler;
}
