// The system calls of the PTX ABI that the checks take part in, and traps.
#include <string.h>

#include "gpu/rewrite/rewriter.h"

void rewrite_trap(Rewriter *rewriter, const PtxInstruction *trap)
{
    uint32_t probe = add_probe(rewriter, (Probe){PROBE_TRAP, trap});
    emit_call(&step_of(rewriter, trap)->before, name_guard(rewriter, trap), NULL, "__warpsan_stop",
              name_probe(rewriter, probe), "0", NULL);
}

static bool stores_argument(const PtxInstruction *instruction)
{
    return instruction->opcode == PTX_ST && instruction->spaces[0] == PTX_SPACE_PARAM;
}

// No other call may come between the stores of a call's arguments and the call, so ours goes before
// them. It gets the condition, which is the first argument.
static void announce_assertion(Rewriter *rewriter, const PtxInstruction *call)
{
    const PtxVariable *condition = call->operands[2].elements[0].variable;
    const PtxInstruction *first = call;
    const char *text = "0";
    while (index_of(first) && stores_argument(first - 1)) {
        first--;
        if (first->operands->elements->variable == condition &&
            register_bits(rewriter, &first->operands[1]) == 64)
            text = name_operand(rewriter, &first->operands[1]);
    }
    uint32_t probe = add_probe(rewriter, (Probe){PROBE_ASSERTION, call});
    emit_call(&step_of(rewriter, first)->before, name_guard(rewriter, call), NULL, "__warpsan_stop",
              name_probe(rewriter, probe), text, NULL);
}

// An argument or result that is written as a register has a carrier of the parser's own.
static const char *name_carried(Rewriter *rewriter, const PtxInstruction *call, bool is_result)
{
    const PtxInstruction *transfer = is_result ? call + 1 : call - 1;
    if (index_of(call) && transfer->text == call->text)
        return name_operand(rewriter, &transfer->operands[!is_result]);
    return call->operands[is_result ? 0 : 2].elements->variable->name;
}

static void use_own_heap(Rewriter *rewriter, const PtxInstruction *call, ProbeKind kind)
{
    Text *text = &step_of(rewriter, call)->instead;
    uint32_t probe = add_probe(rewriter, (Probe){kind, call});
    const char *result = call->operands[0].count ? name_carried(rewriter, call, true) : NULL;
    emit(text, "{ .param .b64 __warpsan_probe; st.param.b64 [__warpsan_probe], %s;",
         name_probe(rewriter, probe));
    emit(text, "%scall %s%s%s__warpsan_%s, (%s, __warpsan_probe); }", name_guard(rewriter, call),
         result ? "(" : "", result ? result : "", result ? "), " : "",
         call->operands[1].function->name, name_carried(rewriter, call, false));
}

void rewrite_call(Rewriter *rewriter, const PtxInstruction *call)
{
    const PtxFunction *callee = call->operands[1].function;
    if (!callee || callee->is_defined || !callee->parameter_count)
        return;
    if (strcmp(callee->name, "__assertfail") == 0)
        announce_assertion(rewriter, call);
    else if (strcmp(callee->name, "malloc") == 0)
        use_own_heap(rewriter, call, PROBE_MALLOC);
    else if (strcmp(callee->name, "free") == 0)
        use_own_heap(rewriter, call, PROBE_FREE);
}
