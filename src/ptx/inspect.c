// Questions about a parsed instruction.
#include "ptx/flow.h"

static uint32_t collect(const PtxOperand *operands, uint32_t count, const PtxOperand **leaves,
                        uint32_t found)
{
    for (uint32_t at = 0; at < count && found < PTX_MOST_LEAVES; at++) {
        const PtxOperand *operand = &operands[at];
        if (operand->kind == PTX_OPERAND_LIST || operand->kind == PTX_OPERAND_ADDRESS)
            found = collect(operand->elements, operand->count, leaves, found);
        else
            leaves[found++] = operand;
    }
    return found;
}

uint32_t ptx_leaves(const PtxInstruction *instruction, const PtxOperand *leaves[PTX_MOST_LEAVES])
{
    return collect(instruction->operands, instruction->operand_count, leaves, 0);
}

uint32_t ptx_operand_leaves(const PtxOperand *operand, const PtxOperand *leaves[PTX_MOST_LEAVES])
{
    return collect(operand, 1, leaves, 0);
}

const PtxOperand *ptx_address_operand(const PtxInstruction *instruction, unsigned nth)
{
    for (uint32_t at = 0; at < instruction->operand_count; at++)
        if (instruction->operands[at].kind == PTX_OPERAND_ADDRESS && !nth--)
            return &instruction->operands[at];
    return NULL;
}

PtxDefinedness ptx_definedness(const PtxInstruction *instruction)
{
    PtxDefinedness rule = ptx_row(instruction->opcode)->definedness;
    if (rule != PTX_CARRIES_UP && rule != PTX_COMPARES_BITS && instruction->opcode != PTX_CVT)
        return rule;
    for (unsigned at = 0; at < instruction->type_count; at++)
        if (ptx_type(instruction->types[at])->class == PTX_FLOAT)
            return PTX_MIXES_BITS;
    if (rule == PTX_COMPARES_BITS)
        return rule;
    return ptx_has(instruction, PTX_MOD_SAT) || ptx_has(instruction, PTX_MOD_HI) ? PTX_MIXES_BITS
                                                                                 : rule;
}

bool ptx_acquires_or_releases(const PtxInstruction *instruction)
{
    return ptx_has(instruction, PTX_MOD_ACQUIRE) || ptx_has(instruction, PTX_MOD_RELEASE) ||
           ptx_has(instruction, PTX_MOD_ACQ_REL);
}

bool ptx_is_strong(const PtxInstruction *instruction)
{
    PtxOpcode opcode = instruction->opcode;
    if (opcode != PTX_LD && opcode != PTX_ST)
        return opcode == PTX_ATOM || opcode == PTX_RED;
    return ptx_has(instruction, PTX_MOD_VOLATILE) || ptx_has(instruction, PTX_MOD_RELAXED) ||
           ptx_acquires_or_releases(instruction);
}

bool ptx_ends_block(const PtxInstruction *instruction)
{
    PtxOpcode opcode = instruction->opcode;
    return opcode == PTX_BRA || opcode == PTX_BRX_IDX || opcode == PTX_RET || opcode == PTX_EXIT ||
           opcode == PTX_TRAP;
}

PtxWidth ptx_width(PtxType type)
{
    if (type == PTX_PRED)
        return PTX_WIDTH_PREDICATE;
    return ptx_type(type)->bits > 32 ? PTX_WIDTH_64 : PTX_WIDTH_32;
}
