// Indexes a function's instructions by the registers that they name.
#include "ptx/references.h"

static void refer(Arena *arena, const PtxReference **list, const PtxInstruction *instruction)
{
    if (!*list || (*list)->instruction != instruction)
        *list = arena_copy(arena, &(PtxReference){instruction, *list}, sizeof **list);
}

PtxReferences *ptx_references(Arena *arena, const PtxFunction *function)
{
    PtxReferences *references = ARENA_ARRAY(arena, PtxReferences, function->register_count);
    for (uint32_t index = function->instruction_count; index--;) {
        const PtxInstruction *instruction = &function->instructions[index];
        const PtxOperand *leaves[PTX_MOST_LEAVES];
        for (uint32_t at = 0, count = ptx_leaves(instruction, leaves); at < count; at++) {
            if (leaves[at]->kind != PTX_OPERAND_REGISTER)
                continue;
            if (leaves[at]->is_read)
                refer(arena, &references[leaves[at]->index].readers, instruction);
            if (leaves[at]->is_written)
                refer(arena, &references[leaves[at]->index].writers, instruction);
        }
        if (instruction->guard != PTX_UNGUARDED)
            refer(arena, &references[instruction->guard].readers, instruction);
    }
    return references;
}
