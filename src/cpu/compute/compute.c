// Chooses the handler of a computing instruction.
#include "cpu/compute/compute.h"

#include "cpu/compute/convert.h"
#include "cpu/compute/general.h"
#include "cpu/compute/specialized.h"

// The host rounds .f32 and .f64 results, except that of fma.f32.
static bool needs_host_rounding(PtxOpcode opcode, const Form *form)
{
    if (form->rounding == ROUND_NEAREST || !form_has(form, FORM_ROUNDS) || is_narrow(form->type))
        return false;
    return is_double(form->type) || (opcode != PTX_FMA && opcode != PTX_MAD);
}

static Handler *choose_for_meaning(const OpDetail *detail, Plan *plan)
{
    if (plan->result_count > MOST_RESULTS ||
        detail->operand_count > plan->result_count + MOST_INPUTS)
        return NULL;
    Form *form = &plan->meaning.form;
    bool host_rounds = needs_host_rounding(detail->instruction->opcode, form);
    if (host_rounds) {
        plan->host_rounding = form->rounding;
        form->rounding = ROUND_NEAREST;
    }
    Handler *specialized = specialized_handler(&plan->meaning, detail);
    plan->inner = specialized ? specialized : run_lane_by_lane;
    return host_rounds ? run_rounded : plan->inner;
}

Handler *compute_choose(Arena *arena, OpDetail *detail)
{
    Plan plan = {0};
    while (plan.result_count < detail->operand_count &&
           detail->operands[plan.result_count].source->is_written)
        plan.result_count++;
    Handler *handler = NULL;
    if (meaning_of(detail->instruction, &plan.meaning))
        handler = choose_for_meaning(detail, &plan);
    else if (is_mov_of_pieces(detail, plan.result_count))
        handler = run_mov_of_pieces;
    if (handler)
        detail->extra = arena_copy(arena, &plan, sizeof plan);
    return handler;
}
