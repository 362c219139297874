// Compilers turn `if (mine && cell > 0)` into a load in every thread and one combined predicate.
#include "ptx/gates.h"

#include "ptx/values.h"

enum { MOST_STEPS = 64 };

typedef struct {
    const PtxReferences *references;
    const PtxInstruction *first;
    unsigned steps;
} Search;

static bool follows_loads(Search *search, uint32_t index)
{
    for (const PtxReference *next = search->references[index].writers; next; next = next->next) {
        const PtxInstruction *writer = next->instruction;
        if (writer < search->first)
            continue;
        if (++search->steps > MOST_STEPS || ptx_may_be_speculated(search->references, writer))
            return true;
        for (uint32_t at = 1; ptx_only_computes(writer) && at < writer->operand_count; at++) {
            const PtxOperand *input = &writer->operands[at];
            if (input->kind == PTX_OPERAND_REGISTER && input->index != index &&
                follows_loads(search, input->index))
                return true;
        }
    }
    return false;
}

bool ptx_follows_loads_from(const PtxReferences *references, uint32_t index,
                            const PtxInstruction *first)
{
    return follows_loads(&(Search){references, first}, index);
}

static bool is_register(const PtxOperand *operand, uint32_t index)
{
    return operand->kind == PTX_OPERAND_REGISTER && operand->index == index;
}

static bool opens_when(const PtxOperand *other, bool value, uint32_t input, PtxCondition *condition)
{
    condition->index = other->index;
    condition->negated = other->is_negated == value;
    return other->kind == PTX_OPERAND_REGISTER && other->index != input;
}

static bool is_zero(const PtxOperand *operand)
{
    return operand->kind == PTX_OPERAND_IMMEDIATE && !operand->value;
}

// As with `(thread | cell) == 0`, which stands for `thread == 0 && cell == 0`.
static bool is_only_tested_for_zero(const PtxReferences *references, const PtxInstruction *writer)
{
    for (unsigned steps = 0; writer->opcode == PTX_OR && steps < MOST_STEPS; steps++) {
        const PtxOperand *result = writer->operands;
        const PtxReference *readers =
            result->kind == PTX_OPERAND_REGISTER ? references[result->index].readers : NULL;
        if (!readers || readers->next)
            return false;
        writer = readers->instruction;
    }
    return writer->opcode == PTX_SETP && ptx_type(writer->types[0])->class != PTX_FLOAT &&
           (ptx_has(writer, PTX_MOD_EQ) || ptx_has(writer, PTX_MOD_NE)) &&
           is_zero(&writer->operands[2]);
}

static bool is_logical(const PtxReferences *references, const PtxInstruction *instruction)
{
    if (instruction->opcode != PTX_AND && instruction->opcode != PTX_OR)
        return false;
    return instruction->types[0] == PTX_PRED || is_only_tested_for_zero(references, instruction);
}

bool ptx_is_gate(const PtxReferences *references, const PtxInstruction *load,
                 const PtxInstruction *reader, uint32_t input, PtxCondition *condition)
{
    const PtxOperand *operands = reader->operands;
    *condition = (PtxCondition){reader, (uint32_t)reader->guard, reader->guard_negated};
    if (reader->guard != PTX_UNGUARDED)
        return condition->index != input &&
               (reader->guard != load->guard || reader->guard_negated != load->guard_negated);
    if (reader->opcode == PTX_SELP)
        return is_register(&operands[1], input) != is_register(&operands[2], input) &&
               opens_when(&operands[3], is_register(&operands[1], input), input, condition);
    // Of two loads that decide together, the first counts whatever the second gives. So do all the
    // elements of one.
    return is_logical(references, reader) && ptx_may_be_speculated(references, load) &&
           opens_when(&operands[1 + is_register(&operands[1], input)], reader->opcode == PTX_AND,
                      input, condition) &&
           !ptx_follows_loads_from(references, condition->index, load + (load->vector == 1));
}
