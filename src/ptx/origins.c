// Finds the origins of pointers: a fixed point over all assignments of each register, in any order.
//
// A 32-bit value from memory is nearly always an index. So the first round gives it no origin, and
// a second round does only where a shared, local or constant address would otherwise have none.
#include "ptx/origins.h"

#include "base/list.h"
#include "ptx/references.h"

enum {
    MAY_BE_PLAIN = 1, // on some path it is an offset from none of its origins
    IN_WINDOW = 2,    // converted to a shared, local or constant address, which 32 bits can hold
    SCALED_UP = 4,    // a possible pointer shifted left: shifting it back makes a pointer again
    SCALED_DOWN = 8,  // likewise, shifted right or divided
    HIGH_HALF = 16,   // shifted left by 32
};

typedef struct {
    PtxPointer pointer;
    uint8_t traits;
} Value;

typedef struct {
    const PtxFunction *function;
    const PtxReferences *references;
    PtxPointer *pointers;
    uint8_t *traits;
    bool *lacks_base; // by register: the second round is for these
    bool *is_queued;  // by instruction
    LIST(const PtxInstruction *) queue;
    LIST(uint32_t) registers; // the work list of a backward walk
} Analysis;

static const Value plain = {.traits = MAY_BE_PLAIN};

static Value from(PtxOrigin origin)
{
    return (Value){.pointer = {{origin}, 1}};
}

static Value made_by(const PtxInstruction *instruction, PtxOriginKind kind)
{
    return from((PtxOrigin){.kind = kind, .instruction = instruction});
}

static bool add_origin(PtxPointer *pointer, PtxOrigin origin)
{
    for (const PtxOrigin *old = pointer->origins; old < pointer->origins + pointer->count; old++) {
        bool same_source = origin.variable ? old->variable == origin.variable
                                           : old->instruction == origin.instruction;
        if (old->kind == origin.kind &&
            (origin.kind == PTX_ORIGIN_UNKNOWN || (same_source && old->offset == origin.offset)))
            return false;
    }
    if (pointer->count < PTX_MOST_ORIGINS) {
        pointer->origins[pointer->count++] = origin;
        return true;
    }
    for (unsigned at = 0; at < PTX_MOST_ORIGINS; at++)
        if (pointer->origins[at].kind == PTX_ORIGIN_UNKNOWN)
            return false;
    pointer->origins[PTX_MOST_ORIGINS - 1] = (PtxOrigin){.kind = PTX_ORIGIN_UNKNOWN};
    return true;
}

static bool add_origins(PtxPointer *pointer, const PtxPointer *more)
{
    bool has_grown = false;
    for (unsigned at = 0; at < more->count; at++)
        has_grown |= add_origin(pointer, more->origins[at]);
    return has_grown;
}

static Value either(Value a, Value b)
{
    add_origins(&a.pointer, &b.pointer);
    a.traits |= b.traits;
    return a;
}

static Value sum(Value a, Value b)
{
    Value result = either(a, b);
    if (!(a.traits & b.traits & MAY_BE_PLAIN))
        result.traits &= (uint8_t)~MAY_BE_PLAIN;
    return result;
}

static bool is_window(PtxSpace space)
{
    return space != PTX_SPACE_GENERIC && space != PTX_SPACE_GLOBAL;
}

static bool sees_second_round(const Analysis *analysis, const PtxInstruction *instruction)
{
    const PtxOperand *result = instruction->operands;
    return instruction->opcode == PTX_CVTA ||
           (result->kind == PTX_OPERAND_REGISTER && analysis->lacks_base[result->index]);
}

static Value value_of(const Analysis *analysis, const PtxInstruction *reader,
                      const PtxOperand *operand)
{
    if (operand->kind == PTX_OPERAND_VARIABLE)
        return from((PtxOrigin){.kind = PTX_ORIGIN_VARIABLE, .variable = operand->variable});
    if (operand->kind == PTX_OPERAND_IMMEDIATE && !operand->value)
        return (Value){0}; // nothing can be reached through a null pointer
    if (operand->kind != PTX_OPERAND_REGISTER ||
        (analysis->lacks_base[operand->index] && !sees_second_round(analysis, reader)))
        return plain;
    return (Value){analysis->pointers[operand->index], analysis->traits[operand->index]};
}

static Value operand_value(const Analysis *analysis, const PtxInstruction *instruction, unsigned at)
{
    return value_of(analysis, instruction, &instruction->operands[at]);
}

static bool carries_data(const PtxInstruction *instruction, unsigned at)
{
    return ptx_row(instruction->opcode)->data_operands >> at & 1;
}

static Value any_data(const Analysis *analysis, const PtxInstruction *instruction)
{
    Value value = {0};
    for (unsigned at = 1; at < instruction->operand_count; at++)
        if (carries_data(instruction, at))
            value = either(value, operand_value(analysis, instruction, at));
    return value;
}

// A value that is plain on some path stays so, but one without origins may yet get some.
static Value changed(const PtxInstruction *instruction, Value input)
{
    Value value = input.pointer.count ? made_by(instruction, PTX_ORIGIN_CHANGE) : (Value){0};
    value.traits = input.traits;
    return value;
}

static Value loaded(const Analysis *analysis, const PtxInstruction *instruction,
                    const PtxOperand *result, uint32_t nth)
{
    unsigned bits = ptx_type(result->type)->bits;
    if (bits < 32 || (bits == 32 && !analysis->lacks_base[result->index]))
        return plain;
    const PtxOperand *address = ptx_address_operand(instruction, 0);
    const PtxVariable *variable = address->elements[0].variable;
    PtxOrigin origin = {PTX_ORIGIN_LOAD, NULL, nth * bits / 8, instruction};
    if (variable && variable->role == PTX_VARIABLE_PARAMETER) {
        origin.kind = PTX_ORIGIN_PARAMETER;
        origin.variable = variable;
        origin.offset += (uint32_t)address->value;
    }
    return from(origin);
}

static Value moved(const Analysis *analysis, const PtxInstruction *instruction, uint32_t nth)
{
    const PtxOperand *result = &instruction->operands[0], *source = &instruction->operands[1];
    if (result->count == source->count)
        return value_of(analysis, instruction, source->count ? &source->elements[nth] : source);
    if (!source->count)
        return changed(instruction, value_of(analysis, instruction, source));
    bool makes_words = ptx_type(instruction->types[0])->bits >= 64;
    return makes_words ? made_by(instruction, PTX_ORIGIN_UNKNOWN) : plain;
}

static Value converted(const PtxInstruction *instruction, Value input)
{
    unsigned bits = ptx_type(instruction->types[0])->bits;
    if (bits >= ptx_type(instruction->types[1])->bits || (bits == 32 && input.traits & IN_WINDOW))
        return input;
    Value value = {.traits = input.traits & MAY_BE_PLAIN};
    for (unsigned at = 0; at < input.pointer.count; at++) {
        PtxOrigin origin = input.pointer.origins[at];
        if (bits < 32 || origin.kind != PTX_ORIGIN_VARIABLE || !is_window(origin.variable->space))
            origin = (PtxOrigin){.kind = PTX_ORIGIN_CHANGE, .instruction = instruction};
        add_origin(&value.pointer, origin);
    }
    return value;
}

// An index, unless it undoes a division: (p >> 4) << 4, or a + (b - a) with typed pointers.
static Value scaled_up(const PtxInstruction *instruction, Value input)
{
    if (ptx_has(instruction, PTX_MOD_WIDE))
        return plain;
    Value value = input.traits & SCALED_DOWN ? made_by(instruction, PTX_ORIGIN_CHANGE) : (Value){0};
    value.traits = value.pointer.count ? input.traits & (SCALED_DOWN | MAY_BE_PLAIN) : MAY_BE_PLAIN;
    if (instruction->opcode == PTX_SHL && input.pointer.count)
        value.traits |= SCALED_UP;
    if (instruction->opcode == PTX_SHL && instruction->operands[2].value == 32)
        value.traits |= HIGH_HALF;
    return value;
}

static Value scaled_down(const PtxInstruction *instruction, Value input)
{
    if (!input.pointer.count && !(input.traits & SCALED_UP))
        return (Value){.traits = input.traits & MAY_BE_PLAIN};
    Value value = made_by(instruction, PTX_ORIGIN_CHANGE);
    value.traits = SCALED_DOWN;
    return value;
}

static Value product(const Analysis *analysis, const PtxInstruction *instruction)
{
    Value factors =
        either(operand_value(analysis, instruction, 1), operand_value(analysis, instruction, 2));
    return ptx_has(instruction, PTX_MOD_HI) ? scaled_down(instruction, factors)
                                            : scaled_up(instruction, factors);
}

static Value masked(const Analysis *analysis, const PtxInstruction *instruction)
{
    Value input = plain;
    for (unsigned at = 1; at < instruction->operand_count; at++)
        if (carries_data(instruction, at))
            input = sum(input, operand_value(analysis, instruction, at));
    bool joins = instruction->opcode == PTX_BFI
                     ? instruction->operands[3].value == 32
                     : instruction->opcode == PTX_OR && input.traits & HIGH_HALF;
    return joins ? made_by(instruction, PTX_ORIGIN_UNKNOWN) : changed(instruction, input);
}

static bool is_floating(const PtxInstruction *instruction)
{
    return ptx_type(instruction->types[0])->class == PTX_FLOAT ||
           ptx_type(instruction->types[1])->class == PTX_FLOAT;
}

static Value computed(const Analysis *analysis, const PtxInstruction *instruction)
{
    switch (instruction->opcode) {
    case PTX_ADD:
    case PTX_ADDC:
    case PTX_SUB:
    case PTX_SUBC:
        return sum(operand_value(analysis, instruction, 1),
                   operand_value(analysis, instruction, 2));
    case PTX_MUL:
        return product(analysis, instruction);
    case PTX_MAD:
        return sum(product(analysis, instruction), operand_value(analysis, instruction, 3));
    case PTX_SHL:
        return scaled_up(instruction, operand_value(analysis, instruction, 1));
    case PTX_SHR:
    case PTX_DIV:
        return scaled_down(instruction, operand_value(analysis, instruction, 1));
    case PTX_CVT:
        return converted(instruction, operand_value(analysis, instruction, 1));
    default:
        break;
    }
    PtxPointerEffect effect = ptx_row(instruction->opcode)->pointer;
    if (effect == PTX_CHANGES_POINTER)
        return masked(analysis, instruction);
    return effect == PTX_KEEPS_POINTER ? any_data(analysis, instruction) : plain;
}

// What the instruction leaves in `result`, the `nth` leaf of its first operand.
static Value result_of(const Analysis *analysis, const PtxInstruction *instruction,
                       const PtxOperand *result, uint32_t nth)
{
    const PtxRow *row = ptx_row(instruction->opcode);
    if (result->type == PTX_PRED)
        return plain;
    if (row->family == PTX_ACCESSES && row->reads_memory)
        return loaded(analysis, instruction, result, nth);
    if (instruction->opcode == PTX_MOV)
        return moved(analysis, instruction, nth);
    if (instruction->opcode == PTX_SELP || instruction->opcode == PTX_SLCT)
        return any_data(analysis, instruction);
    if (instruction->opcode == PTX_CVTA) {
        Value value = any_data(analysis, instruction);
        if (ptx_has(instruction, PTX_MOD_TO) && is_window(instruction->spaces[0]))
            value.traits |= IN_WINDOW;
        return value;
    }
    if (instruction->opcode == PTX_SHFL) {
        Value value = any_data(analysis, instruction);
        return value.pointer.count ? made_by(instruction, PTX_ORIGIN_UNKNOWN) : plain;
    }
    if (instruction->opcode == PTX_ALLOCA || instruction->opcode == PTX_STACKSAVE)
        return made_by(instruction, PTX_ORIGIN_UNKNOWN);
    return is_floating(instruction) ? plain : computed(analysis, instruction);
}

static void enqueue(Analysis *analysis, const PtxInstruction *instruction)
{
    bool *is_queued = &analysis->is_queued[instruction - analysis->function->instructions];
    if (!*is_queued && instruction->operand_count)
        LIST_ADD(&analysis->queue, instruction);
    *is_queued = true;
}

static void assign(Analysis *analysis, uint32_t index, Value value)
{
    bool has_grown = add_origins(&analysis->pointers[index], &value.pointer);
    if (!has_grown && !(value.traits & ~analysis->traits[index]))
        return;
    analysis->traits[index] |= value.traits;
    for (const PtxReference *use = analysis->references[index].readers; use; use = use->next)
        enqueue(analysis, use->instruction);
}

static void settle(Analysis *analysis)
{
    const PtxFunction *function = analysis->function;
    for (uint32_t at = 0; at < function->register_count; at++)
        analysis->traits[at] = 0;
    for (uint32_t at = 0; at < function->instruction_count; at++)
        enqueue(analysis, &function->instructions[at]);
    for (size_t next = 0; next < analysis->queue.count; next++) {
        const PtxInstruction *instruction = analysis->queue.items[next];
        analysis->is_queued[instruction - function->instructions] = false;
        const PtxOperand *leaves[PTX_MOST_LEAVES];
        for (uint32_t at = 0, count = ptx_operand_leaves(instruction->operands, leaves); at < count;
             at++)
            if (leaves[at]->kind == PTX_OPERAND_REGISTER && leaves[at]->is_written)
                assign(analysis, leaves[at]->index,
                       result_of(analysis, instruction, leaves[at], at));
    }
    analysis->queue.count = 0;
}

// Marks a register, and returns whether the walk goes on to what it was computed from.
typedef bool Marker(Analysis *analysis, uint32_t index, const PtxInstruction *reader);

static void mark_leaves(Analysis *analysis, Marker *mark, const PtxOperand *operand,
                        const PtxInstruction *reader)
{
    const PtxOperand *leaves[PTX_MOST_LEAVES];
    for (uint32_t at = 0, count = ptx_operand_leaves(operand, leaves); at < count; at++)
        if (leaves[at]->kind == PTX_OPERAND_REGISTER && mark(analysis, leaves[at]->index, reader))
            LIST_ADD(&analysis->registers, leaves[at]->index);
}

static void walk_back(Analysis *analysis, Marker *mark, const PtxOperand *start)
{
    mark_leaves(analysis, mark, start, NULL);
    while (analysis->registers.count) {
        uint32_t index = analysis->registers.items[--analysis->registers.count];
        for (const PtxReference *writer = analysis->references[index].writers; writer;
             writer = writer->next) {
            const PtxInstruction *instruction = writer->instruction;
            for (unsigned at = 1; at < instruction->operand_count; at++)
                if (carries_data(instruction, at) && !ptx_row(instruction->opcode)->reads_memory)
                    mark_leaves(analysis, mark, &instruction->operands[at], instruction);
        }
    }
}

static bool mark_lacking(Analysis *analysis, uint32_t index, const PtxInstruction *reader)
{
    if (analysis->lacks_base[index] || analysis->pointers[index].count ||
        (reader && reader->opcode == PTX_SHL))
        return false;
    return analysis->lacks_base[index] = true;
}

static bool mark_address(Analysis *analysis, uint32_t index, const PtxInstruction *reader)
{
    PtxPointer *pointer = &analysis->pointers[index];
    if (pointer->becomes_address)
        return false;
    if (reader && reader->opcode == PTX_SHL) { // an index, unless it is shifted back
        const PtxOperand *result = reader->operands;
        bool is_shifted_back = false;
        for (const PtxReference *use = analysis->references[result->index].readers; use;
             use = use->next)
            is_shifted_back |= use->instruction->opcode == PTX_SHR;
        if (!is_shifted_back && !(analysis->traits[index] & SCALED_DOWN))
            return false;
    }
    return pointer->becomes_address =
               !reader || pointer->count || analysis->traits[index] & SCALED_UP;
}

// Returns whether a second round is needed.
static bool find_lacking_bases(Analysis *analysis, const PtxInstruction *instruction)
{
    const PtxOperand *base = NULL;
    if (instruction->opcode == PTX_CVTA && !ptx_has(instruction, PTX_MOD_TO) &&
        is_window(instruction->spaces[0]))
        base = &instruction->operands[1];
    bool lacks = false;
    for (unsigned nth = 0;; nth++) {
        if (base && base->kind == PTX_OPERAND_REGISTER && !analysis->pointers[base->index].count) {
            walk_back(analysis, mark_lacking, base);
            lacks = true;
        }
        const PtxOperand *address = ptx_address_operand(instruction, nth);
        if (!address)
            return lacks;
        bool in_window =
            address->elements->type == PTX_U32 || is_window(instruction->spaces[nth < 2 ? nth : 0]);
        base = in_window ? address->elements : NULL;
    }
}

static bool lets_pointer_escape(const PtxInstruction *instruction)
{
    if (instruction->opcode != PTX_ST)
        return false;
    PtxSpace space = instruction->spaces[0];
    unsigned bits = ptx_type(instruction->types[0])->bits;
    return space == PTX_SPACE_PARAM
               ? bits >= 32
               : bits >= 64 && (space == PTX_SPACE_LOCAL || space == PTX_SPACE_GENERIC);
}

static void find_addresses(Analysis *analysis, const PtxInstruction *instruction)
{
    const PtxOperand *address;
    for (unsigned nth = 0; (address = ptx_address_operand(instruction, nth)); nth++) {
        const PtxOperand *base = address->elements;
        walk_back(analysis, mark_address, base);
        if (base->kind == PTX_OPERAND_REGISTER && analysis->traits[base->index] & MAY_BE_PLAIN)
            add_origin(&analysis->pointers[base->index], (PtxOrigin){.kind = PTX_ORIGIN_UNKNOWN});
    }
    if (lets_pointer_escape(instruction))
        walk_back(analysis, mark_address, &instruction->operands[1]);
}

PtxPointer *ptx_pointers(Arena *arena, const PtxFunction *function)
{
    Arena scratch = {0};
    Analysis analysis = {.function = function,
                         .references = ptx_references(&scratch, function),
                         .pointers = ARENA_ARRAY(arena, PtxPointer, function->register_count),
                         .traits = ARENA_ARRAY(&scratch, uint8_t, function->register_count),
                         .lacks_base = ARENA_ARRAY(&scratch, bool, function->register_count),
                         .is_queued = ARENA_ARRAY(&scratch, bool, function->instruction_count)};
    settle(&analysis);
    bool lacks = false;
    for (uint32_t at = 0; at < function->instruction_count; at++)
        lacks |= find_lacking_bases(&analysis, &function->instructions[at]);
    if (lacks)
        settle(&analysis);
    for (uint32_t at = 0; at < function->instruction_count; at++)
        find_addresses(&analysis, &function->instructions[at]);
    LIST_FREE(&analysis.queue);
    LIST_FREE(&analysis.registers);
    arena_release(&scratch);
    return analysis.pointers;
}

PtxPointer ptx_operand_pointer(const PtxPointer *pointers, const PtxOperand *operand)
{
    if (operand->kind == PTX_OPERAND_REGISTER)
        return pointers[operand->index];
    if (operand->kind == PTX_OPERAND_VARIABLE)
        return (PtxPointer){{{.kind = PTX_ORIGIN_VARIABLE, .variable = operand->variable}}, 1};
    if (operand->kind != PTX_OPERAND_ADDRESS)
        return (PtxPointer){0};
    PtxPointer pointer = ptx_operand_pointer(pointers, operand->elements);
    if (!pointer.count)
        add_origin(&pointer, (PtxOrigin){.kind = PTX_ORIGIN_UNKNOWN});
    pointer.becomes_address = true;
    return pointer;
}
