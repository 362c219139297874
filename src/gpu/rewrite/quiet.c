// Finds the reads that cannot race, which are most: those of a shared array that no thread writes
// between the barriers around them, and those through an argument that may turn out to point to an
// allocation that the launch does not write.
#include "gpu/rewrite/rewriter.h"
#include "ptx/phase.h"

enum { MOST_STEPS = 50 * 1000 * 1000 };

// A set in which several arrays may share a bit. All dynamic ones do.
static uint64_t arrays_of(const Reach *reach)
{
    const PtxVariable *variable = reach->variable;
    if (variable && variable->space == PTX_SPACE_SHARED)
        return variable->is_dynamic ? 1 : UINT64_C(1) << variable->index % 64;
    bool may_be_shared = reach->space == PTX_SPACE_SHARED ||
                         (reach->space == PTX_SPACE_GENERIC && reach->argument == NO_ARGUMENT);
    return may_be_shared && !variable ? UINT64_MAX : 0;
}

static void disturb_reads(Rewriter *rewriter, const PtxPhases *phase)
{
    uint64_t written = 0;
    for (uint32_t at = 0; at < phase->count; at++) {
        const Reach *reach = rewriter->steps[phase->instructions[at]].reaches;
        written |= reach && reach->writes ? arrays_of(reach) : 0;
        if (waits_for_all_copies(&rewriter->function->instructions[phase->instructions[at]]))
            written = UINT64_MAX;
    }
    for (uint32_t at = 0; at < phase->count; at++) {
        Reach *reach = rewriter->steps[phase->instructions[at]].reaches;
        if (reach && written & arrays_of(reach))
            reach->is_quiet = false;
    }
}

// Of an instruction's two reaches, only the first can be to shared memory.
static void find_quiet_shared_reads(Rewriter *rewriter)
{
    const PtxFunction *kernel = rewriter->function;
    uint64_t barriers = 0;
    for (uint32_t at = 0; at < kernel->instruction_count; at++)
        barriers += ptx_is_block_barrier(&kernel->instructions[at]);
    if (barriers * kernel->instruction_count > MOST_STEPS)
        return;
    for (uint32_t at = 0; at < kernel->instruction_count; at++) {
        Reach *reach = rewriter->steps[at].reaches;
        if (reach)
            reach->is_quiet = reach->space == PTX_SPACE_SHARED && !reach->writes;
    }
    PtxPhases phases = ptx_phases(&rewriter->arena, rewriter->flow);
    for (uint32_t at = 0; at < kernel->instruction_count; at++) {
        if (rewriter->flow->block_of[at] == PTX_UNREACHABLE ||
            (at && !ptx_is_block_barrier(&kernel->instructions[at - 1])))
            continue;
        ptx_find_phase(&phases, at);
        disturb_reads(rewriter, &phases);
    }
}

static void list_pointers(Rewriter *rewriter)
{
    const PtxFunction *kernel = rewriter->function;
    PointerArguments pointers = {
        ARENA_ARRAY(&rewriter->result->arena, PointerArgument, rewriter->arguments.count)};
    FOR_EACH_ITEM(argument, &rewriter->arguments)
        pointers.items[pointers.count++].offset = argument->parameter->offset + argument->offset;
    for (uint32_t at = 0; at < kernel->instruction_count; at++) {
        const Reach *reach = rewriter->steps[at].reaches;
        if (!reach || !reach->writes || reach->judge != JUDGE_BY_ADDRESS)
            continue;
        if (reach->argument == NO_ARGUMENT)
            return;
        pointers.items[reach->argument].is_written = true;
    }
    rewriter->result->pointers[kernel->index] = pointers;
}

void find_quiet_reads(Rewriter *rewriter)
{
    if (!is_leaf_kernel(rewriter))
        return;
    find_quiet_shared_reads(rewriter);
    list_pointers(rewriter);
}

bool may_be_quiet(const Rewriter *rewriter, int argument)
{
    PointerArguments pointers = rewriter->result->pointers[rewriter->function->index];
    return (unsigned)argument < LESSER(pointers.count, MOST_QUIET_ARGUMENTS) &&
           !pointers.items[argument].is_written;
}
