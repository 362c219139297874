// Runs the passes of the race, sync and init checks over a function. Their code comes after that of
// the memory check, so it sees only good addresses.
#include <string.h>

#include "gpu/rewrite/rewriter.h"

bool is_part_of_call(const PtxInstruction *instruction)
{
    return instruction->opcode == PTX_CALL ||
           ((instruction->opcode == PTX_LD || instruction->opcode == PTX_ST) &&
            instruction->spaces[0] == PTX_SPACE_PARAM);
}

// The carry flag does not outlast a call.
static void keep_carry(Step *step)
{
    if (!step->before.count ||
        !memmem(step->before.items, step->before.count, "call ", strlen("call ")))
        return;
    Text text = {0};
    emit(&text, "addc.u32 %%wscarry, 0, 0;");
    text_add(&text, step->before.items, step->before.count);
    emit(&text, "add.cc.u32 %%wscarry, %%wscarry, -1;");
    LIST_FREE(&step->before);
    step->before = text;
}

static void keep_carries(Rewriter *rewriter, const PtxBlock *block)
{
    bool is_needed = false;
    for (uint32_t at = block->first + block->count; at-- > block->first;) {
        const PtxInstruction *instruction = &rewriter->function->instructions[at];
        PtxOpcode opcode = instruction->opcode;
        is_needed = opcode == PTX_ADDC || opcode == PTX_SUBC || opcode == PTX_MADC ||
                    (is_needed && !ptx_has(instruction, PTX_MOD_CC));
        if (is_needed)
            keep_carry(&rewriter->steps[at]);
    }
}

static void run_pass(Rewriter *rewriter, void (*pass)(Rewriter *, const PtxInstruction *))
{
    const PtxFunction *function = rewriter->function;
    for (uint32_t at = 0; at < function->instruction_count; at++)
        if (rewriter->flow->block_of[at] != PTX_UNREACHABLE)
            pass(rewriter, &function->instructions[at]);
}

// Uses come first, since an instruction may overwrite what it uses, and meetings last, since they
// end the time in which the rest happens.
void add_shadow_checks(Rewriter *rewriter)
{
    if (rewriter->function->is_kernel)
        rewriter->traits = traits_of(rewriter->function);
    if (rewriter->traits.is_unshadowed)
        return;
    rewriter->uses = ptx_load_uses(&rewriter->arena, rewriter->flow);
    emit(&rewriter->prologue, ".reg .b32 %%wscarry;");
    find_tracked_registers(rewriter);
    find_quiet_reads(rewriter);
    survey_barriers(rewriter);
    run_pass(rewriter, check_uses);
    run_pass(rewriter, follow_accesses);
    run_pass(rewriter, pass_taints_on);
    log_views(rewriter);
    run_pass(rewriter, follow_meeting);
    for (uint32_t at = 0; at < rewriter->flow->block_count; at++)
        keep_carries(rewriter, &rewriter->flow->blocks[at]);
    rewriter->needs_state |= rewriter->traits.calls;
}
