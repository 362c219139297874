// Searches the control flow, and stops at barriers that no guard lets a thread skip.
#include "ptx/phase.h"

bool ptx_is_barrier(const PtxInstruction *instruction)
{
    return instruction->opcode == PTX_BAR || instruction->opcode == PTX_BARRIER;
}

bool ptx_is_block_barrier(const PtxInstruction *instruction)
{
    return ptx_is_barrier(instruction) &&
           instruction->operand_count == (ptx_has(instruction, PTX_MOD_RED) ? 3 : 1);
}

bool ptx_is_aligned_barrier(const PtxInstruction *barrier)
{
    return barrier->opcode == PTX_BAR || ptx_has(barrier, PTX_MOD_ALIGNED);
}

PtxPhases ptx_phases(Arena *arena, const PtxFlow *flow)
{
    return (PtxPhases){
        .instructions = ARENA_ARRAY(arena, uint32_t, 2 * (size_t)flow->function->instruction_count),
        .flow = flow,
        .pending = ARENA_ARRAY(arena, uint32_t, flow->block_count + 1),
        .search_of = ARENA_ARRAY(arena, uint32_t, flow->block_count)};
}

// Returns whether the thread gets to the block's end.
static bool take_rest_of(PtxPhases *phases, const PtxBlock *block, uint32_t at)
{
    for (; at < block->first + block->count; at++) {
        const PtxInstruction *instruction = &phases->flow->function->instructions[at];
        if (ptx_is_block_barrier(instruction) && instruction->guard == PTX_UNGUARDED)
            return false;
        phases->instructions[phases->count++] = at;
    }
    return true;
}

void ptx_find_phase(PtxPhases *phases, uint32_t start)
{
    const PtxFlow *flow = phases->flow;
    phases->count = 0;
    phases->searches++;
    phases->pending[0] = start;
    for (uint32_t waiting = 1; waiting;) {
        uint32_t at = phases->pending[--waiting];
        const PtxBlock *block = &flow->blocks[flow->block_of[at]];
        if (!take_rest_of(phases, block, at))
            continue;
        for (uint32_t way = 0; way < block->successor_count; way++) {
            uint32_t next = block->successors[way];
            if (phases->search_of[next] != phases->searches)
                phases->pending[waiting++] = flow->blocks[next].first;
            phases->search_of[next] = phases->searches;
        }
    }
}
