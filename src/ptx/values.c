// Looks back from a register through the computations that are its only source.
#include "ptx/values.h"

#include <string.h>

enum { MOST_COPIES = 64, MOST_DEPTH = 6 };

// The carry flag is no register, so what sets it cannot be followed.
bool ptx_only_computes(const PtxInstruction *instruction)
{
    return (ptx_row(instruction->opcode)->family == PTX_COMPUTES ||
            instruction->opcode == PTX_CVTA) &&
           !ptx_has(instruction, PTX_MOD_CC);
}

static const PtxInstruction *sole_computation(const PtxReferences *references,
                                              const PtxOperand *operand)
{
    if (operand->kind != PTX_OPERAND_REGISTER)
        return NULL;
    const PtxReference *writer = references[operand->index].writers;
    return writer && !writer->next && ptx_only_computes(writer->instruction) &&
                   writer->instruction->operands->kind == PTX_OPERAND_REGISTER
               ? writer->instruction
               : NULL;
}

// Looks through copies, conversions between state spaces and added constants.
static const PtxOperand *root_of(const PtxReferences *references, const PtxOperand *operand,
                                 uint64_t *offset)
{
    const PtxInstruction *writer;
    for (int step = 0; step < MOST_COPIES && (writer = sole_computation(references, operand));
         step++) {
        if (writer->opcode == PTX_ADD && writer->operands[2].kind == PTX_OPERAND_IMMEDIATE)
            *offset += writer->operands[2].value;
        else if (writer->opcode != PTX_MOV && writer->opcode != PTX_CVTA)
            break;
        operand = &writer->operands[1];
    }
    *offset += operand->value;
    return operand;
}

static bool same_value(const PtxReferences *references, const PtxOperand *a, const PtxOperand *b,
                       uint64_t distance, int depth)
{
    uint64_t offset = 0;
    a = root_of(references, a, &offset);
    b = root_of(references, b, &distance);
    if (a->kind != b->kind || a->kind == PTX_OPERAND_LIST || offset != distance)
        return false;
    if (a->index == b->index && a->variable == b->variable)
        return true;
    const PtxInstruction *x = sole_computation(references, a), *y = sole_computation(references, b);
    if (!depth || !x || !y || x->opcode != y->opcode || x->operand_count != y->operand_count ||
        memcmp(x->types, y->types, sizeof x->types) != 0 ||
        memcmp(x->modifiers, y->modifiers, sizeof x->modifiers) != 0)
        return false;
    for (uint32_t at = 1; at < x->operand_count; at++)
        if (!same_value(references, &x->operands[at], &y->operands[at], 0, depth - 1))
            return false;
    return true;
}

bool ptx_same_value(const PtxReferences *references, const PtxOperand *a, const PtxOperand *b,
                    uint64_t distance)
{
    return same_value(references, a, b, distance, MOST_DEPTH);
}

bool ptx_may_be_speculated(const PtxReferences *references, const PtxInstruction *instruction)
{
    if (instruction->opcode != PTX_LD || instruction->spaces[0] == PTX_SPACE_PARAM)
        return false;
    const PtxOperand *root =
        root_of(references, ptx_address_operand(instruction, 0)->elements, &(uint64_t){0});
    if (root->kind != PTX_OPERAND_REGISTER)
        return root->kind == PTX_OPERAND_VARIABLE;
    const PtxReference *writer = references[root->index].writers;
    if (!writer || writer->next || writer->instruction->opcode != PTX_LD)
        return false;
    return writer->instruction->spaces[0] == PTX_SPACE_PARAM && !instruction->function->is_kernel;
}
