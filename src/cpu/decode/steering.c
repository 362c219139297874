// Finds the registers that can decide where a thread goes, at once or by way of memory, and so the
// reads that it may wait on.
#include "cpu/decode/decoder.h"

// Whether the access names that space, or goes through the address of a variable in it.
static bool goes_to(const Code *code, const PtxInstruction *access, PtxSpace space)
{
    PtxPointer pointer = ptx_operand_pointer(code->pointers, ptx_address_operand(access, 0));
    for (const PtxOrigin *origin = pointer.origins; origin < pointer.origins + pointer.count;
         origin++)
        if (origin->kind == PTX_ORIGIN_VARIABLE && origin->variable->space == space)
            return true;
    return access->spaces[0] == space;
}

// Whether a store may hand its value on within the thread: to a parameter, a local variable, or
// through a caller's pointer. Debug builds pass most values that way.
static bool may_pass_value_on(const Code *code, const PtxInstruction *store)
{
    return goes_to(code, store, PTX_SPACE_PARAM) || goes_to(code, store, PTX_SPACE_LOCAL) ||
           (store->spaces[0] == PTX_SPACE_GENERIC && !code->function->is_kernel);
}

// Marks what the instruction reads, if that `matters` or a result is marked. Returns whether any
// mark is new.
static bool mark_inputs(bool *marks, const PtxOperand *const *leaves, uint32_t count, bool matters)
{
    for (uint32_t at = 0; at < count; at++)
        matters |= leaves[at]->kind == PTX_OPERAND_REGISTER && leaves[at]->is_written &&
                   marks[leaves[at]->index];
    bool is_news = false;
    for (uint32_t at = 0; matters && at < count; at++) {
        if (leaves[at]->kind == PTX_OPERAND_REGISTER && leaves[at]->is_read &&
            !marks[leaves[at]->index])
            is_news = marks[leaves[at]->index] = true;
    }
    return is_news;
}

static bool mark_steering(Code *code, const PtxInstruction *instruction)
{
    const PtxOperand *leaves[PTX_MOST_LEAVES];
    bool is_store = instruction->opcode == PTX_ST;
    uint32_t count = is_store ? ptx_operand_leaves(&instruction->operands[1], leaves)
                              : ptx_leaves(instruction, leaves);
    bool matters = instruction->opcode == PTX_SETP ||
                   ptx_row(instruction->opcode)->family == PTX_BRANCHES ||
                   (is_store && may_pass_value_on(code, instruction));
    return mark_inputs(code->steers, leaves, count, matters);
}

void survey_steering(Arena *arena, Code *code)
{
    const PtxFunction *function = code->function;
    code->steers = ARENA_ARRAY(arena, bool, function->register_count);
    for (uint32_t at = 0; at < function->register_count; at++)
        code->steers[at] = function->registers[at].type == PTX_PRED;
    for (bool is_news = true; is_news;) {
        is_news = false;
        for (uint32_t at = function->instruction_count; at-- > 0;)
            is_news |= mark_steering(code, &function->instructions[at]);
    }
}

bool *survey_stored(const Code *code, uint32_t first_block, uint32_t last_block)
{
    const PtxOperand *leaves[PTX_MOST_LEAVES];
    bool *marks = NEW_ARRAY(bool, code->function->register_count);
    for (bool is_news = true; is_news;) {
        is_news = false;
        for (uint32_t number = last_block + 1; number-- > first_block;) {
            const PtxBlock *block = &code->flow->blocks[number];
            for (uint32_t at = block->first + block->count; at-- > block->first;) {
                const PtxInstruction *instruction = &code->function->instructions[at];
                is_news |= mark_inputs(marks, leaves, ptx_leaves(instruction, leaves),
                                       ptx_row(instruction->opcode)->writes_memory);
            }
        }
    }
    return marks;
}

// Polls

static bool may_steer(const Code *code, const PtxInstruction *instruction)
{
    const PtxOperand *leaves[PTX_MOST_LEAVES];
    uint32_t count = ptx_leaves(instruction, leaves);
    for (uint32_t at = 0; at < count; at++)
        if (leaves[at]->is_written && leaves[at]->kind == PTX_OPERAND_REGISTER &&
            code->steers[leaves[at]->index])
            return true;
    return false;
}

static bool only_looks(const PtxInstruction *access)
{
    if (access->opcode != PTX_ATOM)
        return access->opcode == PTX_LD;
    const PtxOperand *amount = &access->operands[2];
    return ptx_has(access, PTX_MOD_CAS) ||
           (amount->kind == PTX_OPERAND_IMMEDIATE && !amount->value);
}

// One thread may poll for its whole block, and tell the others through shared memory.
static bool is_told_to_block(const Code *code, const PtxInstruction *read)
{
    enum { FARTHEST_STORE = 16 };
    const PtxOperand *result = &read->operands[0];
    if (!only_looks(read) || result->kind != PTX_OPERAND_REGISTER ||
        goes_to(code, read, PTX_SPACE_SHARED))
        return false;
    const PtxInstruction *end = code->function->instructions + code->function->instruction_count;
    for (const PtxInstruction *at = read; at < end && at - read <= FARTHEST_STORE; at++)
        if (at->opcode == PTX_ST && at->operands[1].kind == PTX_OPERAND_REGISTER &&
            at->operands[1].index == result->index && goes_to(code, at, PTX_SPACE_SHARED))
            return true;
    return false;
}

bool is_poll(const Code *code, const PtxInstruction *instruction)
{
    return ptx_is_strong(instruction) &&
           (may_steer(code, instruction) || is_told_to_block(code, instruction));
}
