// Surveys a kernel. Every answer errs towards silence.
#include "gpu/shadow/traits.h"

#include <string.h>

#include "base/list.h"
#include "check/dialect.h"
#include "check/scope.h"
#include "ptx/kernel.h"
#include "ptx/phase.h"

typedef LIST(const PtxFunction *) FunctionList;

bool is_followed(const PtxInstruction *instruction)
{
    PtxOpcode opcode = instruction->opcode;
    if (opcode == PTX_LDMATRIX || opcode == PTX_STMATRIX)
        return instruction->m == MATRIX_ROWS;
    return instruction->spaces[0] != PTX_SPACE_SHARED_CLUSTER &&
           (opcode == PTX_LD || opcode == PTX_LDU || opcode == PTX_ST || opcode == PTX_ATOM ||
            opcode == PTX_RED || opcode == PTX_CP_ASYNC);
}

// A bit for each barrier that it may use.
static uint32_t barriers_named(const PtxInstruction *barrier)
{
    const PtxOperand *name = &barrier->operands[ptx_has(barrier, PTX_MOD_RED)];
    return name->kind == PTX_OPERAND_IMMEDIATE ? 1U << name->value % 32 : UINT32_MAX;
}

// Such as malloc, whose lock passes memory from one thread to another.
static bool calls_runtime(const PtxInstruction *instruction)
{
    const PtxFunction *callee =
        instruction->opcode == PTX_CALL ? instruction->operands[1].function : NULL;
    return callee && !callee->is_defined && strcmp(callee->name, "vprintf") != 0 &&
           strcmp(callee->name, "__assertfail") != 0;
}

static bool is_fence(const PtxInstruction *instruction)
{
    return instruction->opcode == PTX_MEMBAR || instruction->opcode == PTX_FENCE ||
           (ptx_is_strong(instruction) && ptx_acquires_or_releases(instruction));
}

static bool uses_mbarrier(const PtxInstruction *instruction)
{
    return strstr(ptx_row(instruction->opcode)->name, "mbarrier") ||
           ptx_has(instruction, PTX_MOD_MBARRIER_COMPLETE_TX_BYTES);
}

// Those that need no flag.
static bool is_whole_signal(const PtxInstruction *instruction, bool must_be_wide)
{
    if (instruction->opcode == PTX_BARRIER_CLUSTER || calls_runtime(instruction))
        return true;
    if (must_be_wide)
        return uses_mbarrier(instruction) && (instruction->spaces[0] == PTX_SPACE_SHARED_CLUSTER ||
                                              ptx_has(instruction, PTX_MOD_CLUSTER));
    return uses_mbarrier(instruction) ||
           (ptx_is_barrier(instruction) && !ptx_is_block_barrier(instruction));
}

static bool is_wide_fence(const PtxInstruction *instruction)
{
    return is_fence(instruction) && scope_of(instruction, SCOPE_DEVICE) != SCOPE_BLOCK;
}

typedef struct {
    Traits traits;
    bool has_fences, has_strong_reads, has_strong_writes;
    uint32_t whole_barriers, counted_barriers;
} Survey;

// Cooperative groups keep barriers there, and rely on what the driver has put in them.
static bool uses_reserved_memory(const PtxInstruction *instruction)
{
    const PtxOperand *source = instruction->opcode == PTX_MOV ? &instruction->operands[1] : NULL;
    return source && source->kind == PTX_OPERAND_SPECIAL &&
           strstr(ptx_special_name((PtxSpecial)source->index), "reserved_smem");
}

static void survey_writes(Traits *traits, const PtxInstruction *instruction)
{
    const PtxRow *row = ptx_row(instruction->opcode);
    PtxSpace space = instruction->spaces[0];
    traits->defines_shared_unseen |=
        instruction->opcode == PTX_MAPA || uses_reserved_memory(instruction);
    if (calls_runtime(instruction)) {
        const char *name = instruction->operands[1].function->name;
        bool uses_heap = strcmp(name, "malloc") == 0 || strcmp(name, "free") == 0;
        traits->uses_heap |= uses_heap;
        traits->defines_global_unseen |= !uses_heap;
    }
    if (!row->writes_memory || row->family == PTX_SAMPLES || is_followed(instruction))
        return;
    traits->defines_shared_unseen |= space != PTX_SPACE_GLOBAL;
    traits->defines_global_unseen |=
        space == PTX_SPACE_GLOBAL || (space == PTX_SPACE_GENERIC && row->family != PTX_ORDERS);
}

static void survey_order(Survey *survey, const PtxInstruction *instruction)
{
    Traits *traits = &survey->traits;
    traits->calls |=
        instruction->opcode == PTX_CALL &&
        (!instruction->operands[1].function || instruction->operands[1].function->is_defined);
    traits->has_barriers |= ptx_is_barrier(instruction) || instruction->opcode == PTX_BAR_WARP_SYNC;
    if (ptx_is_barrier(instruction))
        *(ptx_is_block_barrier(instruction) ? &survey->whole_barriers
                                            : &survey->counted_barriers) |=
            barriers_named(instruction);
    traits->has_signals |= is_whole_signal(instruction, false);
    traits->has_wide_signals |= is_whole_signal(instruction, true);
    traits->has_wide_fences |= is_wide_fence(instruction);
    survey->has_fences |= is_fence(instruction);
    survey->has_strong_reads |=
        ptx_is_strong(instruction) && ptx_row(instruction->opcode)->reads_memory;
    survey->has_strong_writes |=
        ptx_is_strong(instruction) && ptx_row(instruction->opcode)->writes_memory;
}

static bool launches_from_device(const PtxModule *module)
{
    for (uint32_t at = 0; at < module->function_count; at++)
        if (strstr(module->functions[at]->name, "LaunchDevice"))
            return true;
    return false;
}

// Adds `change` to the count of each function that it calls, and lists those that come to 0. False
// if it calls through a pointer.
static bool count_calls(const PtxFunction *caller, int change, int *calls, FunctionList *uncalled)
{
    for (uint32_t at = 0; at < caller->instruction_count; at++) {
        if (caller->instructions[at].opcode != PTX_CALL)
            continue;
        const PtxFunction *callee = caller->instructions[at].operands[1].function;
        if (!callee)
            return false;
        if (!(calls[callee->index] += change))
            LIST_ADD(uncalled, callee);
    }
    return true;
}

// Takes away the functions that no other calls, until only cycles and what they call are left.
static bool has_open_depth(const PtxKernel *reach)
{
    const PtxFunction *kernel = reach->functions[0];
    int *calls = NEW_ARRAY(int, kernel->module->function_count);
    FunctionList uncalled = {0};
    bool is_direct = true;
    for (uint32_t nth = 0; nth < reach->function_count; nth++)
        is_direct &= count_calls(reach->functions[nth], 1, calls, &uncalled);
    LIST_ADD(&uncalled, kernel);
    for (size_t at = 0; at < uncalled.count && is_direct; at++)
        count_calls(uncalled.items[at], -1, calls, &uncalled);
    bool is_open = !is_direct || uncalled.count < reach->function_count;
    LIST_FREE(&uncalled);
    free(calls);
    return is_open;
}

Traits traits_of(const PtxFunction *kernel)
{
    PtxError error;
    const PtxKernel *reach = ptx_kernel(kernel->module->functions[kernel->index], &error);
    Survey survey = {0};
    for (uint32_t nth = 0; nth < reach->function_count; nth++) {
        const PtxFunction *function = reach->functions[nth];
        for (uint32_t at = 0; at < function->instruction_count; at++) {
            survey_writes(&survey.traits, &function->instructions[at]);
            survey_order(&survey, &function->instructions[at]);
        }
    }
    Traits traits = survey.traits;
    bool has_flags = survey.has_strong_reads && survey.has_strong_writes;
    traits.has_signals |= has_flags && survey.has_fences;
    traits.has_wide_signals |= has_flags && traits.has_wide_fences;
    traits.has_counted_barriers = survey.counted_barriers;
    traits.has_unequal_times = survey.counted_barriers & survey.whole_barriers;
    traits.has_children = launches_from_device(kernel->module);
    traits.has_open_depth = traits.calls && has_open_depth(reach);
    traits.is_unshadowed = !traits.calls && dialect_races_by_design(kernel);
    traits.defines_global_unseen |= traits.is_unshadowed;
    traits.shared_arrays = reach->shared_count;
    for (uint32_t at = 0; at < reach->shared_count; at++)
        traits.dynamic_arrays += reach->shared[at].variable->is_dynamic;
    return traits;
}

static bool is_volatile_shared(const PtxInstruction *instruction, PtxOpcode opcode)
{
    return instruction->opcode == opcode && instruction->spaces[0] == PTX_SPACE_SHARED &&
           ptx_has(instruction, PTX_MOD_VOLATILE);
}

static bool is_read_without_order(PtxPhases *phase, uint32_t store)
{
    bool is_read = false;
    ptx_find_phase(phase, store);
    for (uint32_t at = 0; at < phase->count; at++) {
        const PtxInstruction *later = &phase->flow->function->instructions[phase->instructions[at]];
        if (later->opcode == PTX_BAR_WARP_SYNC || is_fence(later) || is_whole_signal(later, false))
            return false;
        is_read |= is_volatile_shared(later, PTX_LD);
    }
    return is_read;
}

bool counts_on_lockstep(const PtxFunction *function)
{
    Arena arena = {0};
    PtxPhases phase = ptx_phases(&arena, ptx_flow(&arena, function));
    bool is_found = false;
    for (uint32_t at = 0; at < function->instruction_count && !is_found; at++)
        is_found = is_volatile_shared(&function->instructions[at], PTX_ST) &&
                   phase.flow->block_of[at] != PTX_UNREACHABLE && is_read_without_order(&phase, at);
    arena_release(&arena);
    return is_found;
}

// A thread that has exited counts as arrived at a counted barrier, and a warp barrier passes its
// work on to a lane that may signal.
static bool may_pass_work_on(const Traits *traits, const PtxInstruction *instruction)
{
    PtxOpcode opcode = instruction->opcode;
    if (opcode == PTX_EXIT || (opcode == PTX_RET && instruction->function->is_kernel))
        return traits->has_counted_barriers;
    return opcode == PTX_RET || opcode == PTX_CALL || opcode == PTX_BAR_WARP_SYNC ||
           is_fence(instruction) || is_whole_signal(instruction, false);
}

// Whether the thread may do that after `access`, and before the next block barrier.
static bool leads_to_signal(const Traits *traits, const PtxInstruction *access)
{
    Arena arena = {0};
    const PtxInstruction *instructions = access->function->instructions;
    PtxPhases phase = ptx_phases(&arena, ptx_flow(&arena, access->function));
    ptx_find_phase(&phase, (uint32_t)(access - instructions));
    bool is_found = false;
    for (uint32_t at = 0; at < phase.count; at++)
        is_found |= may_pass_work_on(traits, &instructions[phase.instructions[at]]);
    arena_release(&arena);
    return is_found;
}

bool may_be_ordered_in_block(const Traits *traits, const PtxInstruction *access)
{
    return traits->has_unequal_times || (traits->has_signals && leads_to_signal(traits, access));
}

// After a barrier, any thread of the block may signal for all of it.
bool may_be_ordered_across_blocks(const Traits *traits, const PtxInstruction *access)
{
    return traits->has_wide_signals && (traits->has_barriers || leads_to_signal(traits, access));
}
