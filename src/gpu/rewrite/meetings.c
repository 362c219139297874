// The places where threads meet: a block's start and end, barriers, and warp-level calls.
#include <stddef.h>

#include "gpu/rewrite/rewriter.h"
#include "ptx/phase.h"
#include "ptx/steady.h"

static bool needs_block(const Rewriter *rewriter)
{
    const Traits *traits = &rewriter->traits;
    return !is_leaf_kernel(rewriter) || traits->has_barriers || traits->shared_arrays ||
           rewriter->needs_written;
}

// Into %wsd7, less the offset of the block's `times`.
static void emit_own_time_address(Text *text)
{
    emit(text, "shr.u32 %%wsr1, %%wsthread, %d; mad.wide.u32 %%wsd7, %%wsr1, 4, %%wsblock;",
         RECORD_THREAD_SHIFT);
}

void emit_time(Text *text)
{
    emit_own_time_address(text);
    emit(text, "ld.global.u32 %%wstime, [%%wsd7+%zu];", offsetof(Block, times));
}

// After a call that may have changed it. Other functions load it whenever they need it.
static void refresh_time(Rewriter *rewriter, Text *text)
{
    if (rewriter->needs_written && is_leaf_kernel(rewriter))
        emit_time(text);
}

void emit_state(Rewriter *rewriter)
{
    Text *text = &rewriter->prologue;
    const PtxFunction *function = rewriter->function;
    if (!rewriter->needs_state)
        return;
    emit(text, ".reg .b64 %%wsblock, %%wsme, %%wswritten; .reg .b16 %%wsh;");
    emit(text, ".reg .b32 %%wsthread, %%wstime, %%wsquiet;");
    emit_call(text, "", "%wsme", "__warpsan_identify", NULL);
    if (!needs_block(rewriter)) {
        emit(text, "mov.b64 %%wsblock, 0;");
    } else if (!function->is_kernel) {
        emit_call(text, "", "%wsblock", "__warpsan_find_block", NULL);
    } else {
        uint32_t probe = add_probe(rewriter, (Probe){PROBE_PLACE, function->instructions});
        if (rewriter->logged_symbol)
            emit(text, "mov.u64 %%wsd0, %s;", rewriter->logged_symbol->name);
        else
            emit(text, "mov.u64 %%wsd0, 0x%" PRIx64 ";", NO_ADDRESS);
        emit_call(text, "", "%wsblock", "__warpsan_enter",
                  name_shape(rewriter, probe,
                             rewriter->traits.defines_shared_unseen ? BLOCK_DEFINES_UNSEEN : 0),
                  "%wsd0", NULL);
    }
    emit(text, "mov.u64 %%wsd0, 0x%" PRIx64 "; ld.global.nc.u32 %%wsquiet, [%%wsd0];",
         rewriter->options->region.start + SHADOWS_OFFSET + offsetof(Shadows, current.quiet));
    if (!rewriter->needs_written)
        return;
    emit_call(text, "", "%wswritten", "__warpsan_find_written", "%wsblock", NULL);
    emit(text, "cvt.u32.u64 %%wsthread, %%wsme; and.b32 %%wsthread, %%wsthread, %d;",
         (1 << BLOCK_THREAD_BITS) - 1);
    emit(text, "shl.b32 %%wsthread, %%wsthread, %d;", RECORD_THREAD_SHIFT);
    emit_time(text);
}

static void follow_exit(Rewriter *rewriter, const PtxInstruction *exit)
{
    uint32_t probe = add_probe(rewriter, (Probe){PROBE_PLACE, exit});
    emit_call(&step_of(rewriter, exit)->before, name_guard(rewriter, exit), NULL, "__warpsan_leave",
              "%wsblock", name_shape(rewriter, probe, 0), NULL);
    rewriter->needs_state = true;
}

void survey_barriers(Rewriter *rewriter)
{
    rewriter->only_counts_barriers =
        is_leaf_kernel(rewriter) && rewriter->traits.has_barriers &&
        (!rewriter_checks(rewriter, CHECKS_SYNC) ||
         ptx_has_steady_barriers(&rewriter->arena, rewriter->flow, rewriter->references));
    if (rewriter->only_counts_barriers && rewriter_checks(rewriter, CHECKS_RACES))
        rewriter->needs_state = rewriter->needs_written = true;
}

// What __warpsan_barrier does to the thread's time.
static void count_barrier(Rewriter *rewriter, const PtxInstruction *barrier)
{
    Text *text = &step_of(rewriter, barrier)->before;
    emit(text,
         "or.b32 %%wsr0, %%wstime, %d; min.u32 %%wsr0, %%wsr0, -2; %sadd.u32 %%wstime, %%wsr0, 1;",
         (1 << WARP_TIME_BITS) - 1, name_guard(rewriter, barrier));
    emit_own_time_address(text);
    emit(text, "st.global.u32 [%%wsd7+%zu], %%wstime;", offsetof(Block, times));
}

static void follow_barrier(Rewriter *rewriter, const PtxInstruction *barrier)
{
    if (rewriter->only_counts_barriers) {
        if (rewriter_checks(rewriter, CHECKS_RACES))
            count_barrier(rewriter, barrier);
        return;
    }
    uint32_t probe = add_probe(rewriter, (Probe){PROBE_PLACE, barrier});
    emit_call(&step_of(rewriter, barrier)->before, name_guard(rewriter, barrier), NULL,
              "__warpsan_barrier", "%wsblock", "%wsme",
              name_shape(rewriter, probe, ptx_is_aligned_barrier(barrier)), NULL);
    refresh_time(rewriter, &step_of(rewriter, barrier)->before);
    rewriter->needs_state = true;
}

// NULL unless it is a warp-level call that names its lanes.
static const PtxOperand *mask_of(const PtxInstruction *instruction)
{
    PtxOpcode opcode = instruction->opcode;
    bool has_mask = opcode == PTX_SHFL || opcode == PTX_VOTE
                        ? ptx_has(instruction, PTX_MOD_SYNC)
                        : opcode == PTX_MATCH || opcode == PTX_REDUX || opcode == PTX_ELECT ||
                              opcode == PTX_BAR_WARP_SYNC;
    return has_mask ? &instruction->operands[instruction->operand_count - 1] : NULL;
}

bool follows_shuffle(const Rewriter *rewriter, const PtxInstruction *shuffle)
{
    return mask_of(shuffle) && rewriter_checks(rewriter, CHECKS_SYNC | CHECKS_INIT);
}

// The mask is in %wsd2, here and in the next.
static void emit_shuffle(Rewriter *rewriter, Text *text, const PtxInstruction *shuffle,
                         uint32_t probe)
{
    const PtxOperand *operands = shuffle->operands, *results[PTX_MOST_LEAVES];
    unsigned mode = ptx_has(shuffle, PTX_MOD_UP)     ? SHUFFLE_UP
                    : ptx_has(shuffle, PTX_MOD_DOWN) ? SHUFFLE_DOWN
                    : ptx_has(shuffle, PTX_MOD_BFLY) ? SHUFFLE_XOR
                                                     : SHUFFLE_BY_INDEX;
    emit(text, "mov.b32 %%wsr0, %s; mov.b32 %%wsr1, %s; mov.b64 %%wsd0, {%%wsr0, %%wsr1};",
         name_operand(rewriter, &operands[2]), name_operand(rewriter, &operands[3]));
    emit(text, "mov.b32 %%wsr0, %s; cvt.u64.u32 %%wsd1, %%wsr0;",
         name_taint(rewriter, &operands[1]));
    emit_call(text, "", "%wsd3", "__warpsan_shuffle", name_shape(rewriter, probe, mode), "%wsd0",
              "%wsd2", "%wsd1", NULL);
    for (uint32_t at = ptx_operand_leaves(operands, results); at--;)
        if (results[at]->kind == PTX_OPERAND_REGISTER && rewriter->is_tracked[results[at]->index])
            emit(text, at ? "mov.b32 %s, 0;" : "cvt.u32.u64 %s, %%wsd3;",
                 name_taint(rewriter, results[at]));
}

// What the GPU does with a lane that is not in the mask is undefined, so that lane skips the call.
static void emit_membership(Rewriter *rewriter, Text *text, uint32_t probe)
{
    emit(text, "mov.u32 %%wsr1, %%lanemask_eq; cvt.u32.u64 %%wsr0, %%wsd2;\n"
               "and.b32 %%wsr1, %%wsr1, %%wsr0; setp.eq.u32 %%wsp1, %%wsr1, 0;");
    emit_call(text, "@%wsp1 ", NULL, "__warpsan_outsider", name_shape(rewriter, probe, 0), "%wsd2",
              NULL);
    emit(text, "@%%wsp1 bra $wsskip%u;", probe);
}

static void follow_warp_call(Rewriter *rewriter, const PtxInstruction *call, const PtxOperand *mask)
{
    Step *step = step_of(rewriter, call);
    Text *text = &step->before;
    uint32_t probe = add_probe(rewriter, (Probe){PROBE_PLACE, call});
    if (call->guard != PTX_UNGUARDED)
        emit(text, "@%s%s bra $wsskip%u;", call->guard_negated ? "" : "!",
             name_register(rewriter, (uint32_t)call->guard), probe);
    emit(text, "mov.b32 %%wsr0, %s; cvt.u64.u32 %%wsd2, %%wsr0;", name_operand(rewriter, mask));
    bool names_all = mask->kind == PTX_OPERAND_IMMEDIATE && (uint32_t)mask->value == UINT32_MAX;
    if (rewriter_checks(rewriter, CHECKS_SYNC) && !names_all)
        emit_membership(rewriter, text, probe);
    if (call->opcode == PTX_SHFL && follows_shuffle(rewriter, call))
        emit_shuffle(rewriter, text, call, probe);
    if (call->opcode == PTX_BAR_WARP_SYNC && rewriter_checks(rewriter, CHECKS_RACES)) {
        emit_call(text, "", NULL, "__warpsan_warp_barrier", "%wsblock", "%wsme", "%wsd2", NULL);
        refresh_time(rewriter, text);
        rewriter->needs_state = true;
    }
    emit(&step->after, "\n$wsskip%u:", probe);
}

void follow_meeting(Rewriter *rewriter, const PtxInstruction *instruction)
{
    PtxOpcode opcode = instruction->opcode;
    if (opcode == PTX_EXIT || (opcode == PTX_RET && rewriter->function->is_kernel)) {
        if (needs_block(rewriter))
            follow_exit(rewriter, instruction);
    } else if (ptx_is_block_barrier(instruction)) {
        follow_barrier(rewriter, instruction);
    } else if (mask_of(instruction)) {
        follow_warp_call(rewriter, instruction, mask_of(instruction));
    }
}

// A barrier that is not aligned waits for the rest of the warp anyway. But where the checks have
// let lanes run ahead, ptxas 13.0's code for it lets some of them through early on Hopper.
void gather_lanes(Rewriter *rewriter)
{
    const PtxFunction *function = rewriter->function;
    for (const PtxInstruction *barrier = function->instructions;
         barrier < function->instructions + function->instruction_count; barrier++)
        if ((ptx_is_barrier(barrier) || barrier->opcode == PTX_BARRIER_CLUSTER) &&
            !ptx_is_aligned_barrier(barrier))
            emit(&step_of(rewriter, barrier)->before, "%sbar.warp.sync 0xffffffff;",
                 name_guard(rewriter, barrier));
}
