// Recognizes those comparisons, and tells the check of shared arrays.
#include "cpu/memory/declaration.h"

#include "cpu/warp.h"

enum { FARTHEST_READ = 8 }; // instructions before the comparison

static bool is_the_size(const PtxInstruction *user, const PtxOperand *operand)
{
    ptrdiff_t before = user - user->function->instructions;
    for (ptrdiff_t back = 1; back <= LESSER(before, FARTHEST_READ); back++) {
        const PtxInstruction *earlier = user - back;
        if (operand->kind == PTX_OPERAND_REGISTER &&
            (earlier->opcode == PTX_MOV || earlier->opcode == PTX_CVT) &&
            earlier->operands[0].kind == PTX_OPERAND_REGISTER &&
            earlier->operands[0].index == operand->index)
            operand = &earlier->operands[1];
    }
    return operand->kind == PTX_OPERAND_SPECIAL && operand->index == PTX_SPECIAL_DYNAMIC_SMEM_SIZE;
}

const PtxOperand *declaration_bound(const PtxInstruction *instruction, int64_t *excess)
{
    if (instruction->opcode != PTX_SETP ||
        instruction->function->module->language != PTX_FROM_JULIA)
        return NULL;
    const PtxOperand *left = &instruction->operands[1], *right = left + 1;
    bool size_is_left = is_the_size(instruction, left);
    bool splits_above = ptx_has(instruction, PTX_MOD_LE) || ptx_has(instruction, PTX_MOD_GT);
    bool splits_below = ptx_has(instruction, PTX_MOD_LT) || ptx_has(instruction, PTX_MOD_GE);
    if (size_is_left == is_the_size(instruction, right) || splits_above == splits_below)
        return NULL;
    *excess = size_is_left == splits_above; // size > 31 asks for 32 bytes, as 32 <= size does
    return size_is_left ? right : left;
}

const Op *declaration_note(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    unsigned lane = first_lane(registers->active);
    Operand bound = {.slot = op->slots[0], .width = op->slots[1]};
    if (worker->block->aliasing)
        aliasing_declare(worker->block->aliasing, place_of(worker->frame, op),
                         thread_of(worker->warp, lane),
                         operand_get(registers, &bound, lane) + (uint64_t)op->offset);
    return op + 1;
}
