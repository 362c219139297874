// Gives every register, constant and special register a slot.
#include <string.h>

#include "cpu/decode/decoder.h"
#include "cpu/memory/addresses.h"
#include "cpu/specials.h"
#include "memory/layout.h"

static const uint32_t slot_bytes[PTX_WIDTH_COUNT] = {sizeof(LaneMask), WARP_SIZE * sizeof(uint32_t),
                                                     WARP_SIZE * sizeof(uint64_t)};

static Slot bank_slot(BankPlan *plan, Bank bank, PtxWidth width)
{
    uint32_t offset = (uint32_t)align_up(plan->size, LESSER(slot_bytes[width], 64));
    plan->size = offset + slot_bytes[width];
    return offset + bank;
}

// Equal keys get one slot. Returns whether it is new.
static bool intern(Decoder *decoder, uint64_t key, Bank bank, PtxWidth width, Slot *slot)
{
    key = scramble(key) + (uint64_t)bank * PTX_WIDTH_COUNT + width;
    Slot *known = map_get(&decoder->constants, key);
    if (known) {
        *slot = *known;
        return false;
    }
    *slot = bank_slot(&decoder->program->banks[bank], bank, width);
    map_put(&decoder->constants, key, arena_copy(&decoder->program->arena, slot, sizeof *slot));
    return true;
}

Slot slot_constant(Decoder *decoder, PtxWidth width, uint64_t value)
{
    Slot slot;
    if (intern(decoder, value, BANK_CONSTANT, width, &slot))
        LIST_ADD(&decoder->constant_values, (Constant){slot, width, value});
    return slot;
}

// Keys for what is filled in later, which no constant's key meets except by a 64-bit coincidence.
static uint64_t filling_key(Filling filling)
{
    return scramble(((uint64_t)filling.offset << 32 | filling.size << 16 | filling.is_signed << 15 |
                     filling.special) +
                    1);
}

static Slot slot_filled(Decoder *decoder, Bank bank, Filling filling)
{
    if (intern(decoder, filling_key(filling), bank, filling.width, &filling.slot))
        LIST_ADD(&decoder->program->banks[bank].fillings, filling);
    return filling.slot;
}

Slot slot_special(Decoder *decoder, PtxSpecial special, PtxWidth width)
{
    return slot_filled(decoder, special_bank(special),
                       (Filling){.width = width, .special = special});
}

bool slot_if_argument(Decoder *decoder, const PtxInstruction *load, unsigned element,
                      PtxWidth width, Slot *slot)
{
    const PtxFunction *function = load->function;
    if (load->opcode != PTX_LD || load->spaces[0] != PTX_SPACE_PARAM || !function->is_kernel)
        return false;
    const PtxOperand *address = ptx_address_operand(load, 0), *base = &address->elements[0];
    if (base->kind != PTX_OPERAND_VARIABLE || base->variable->role != PTX_VARIABLE_PARAMETER)
        return false;
    const PtxTypeRow *type = ptx_type(load->types[0]);
    uint8_t size = (uint8_t)LESSER(type->bits / 8, sizeof(uint64_t));
    uint64_t offset =
        base->variable->offset + base->value + address->value + (uint64_t)element * size;
    if (offset >= function->parameter_size || offset + size > function->parameter_size)
        return false;
    *slot = slot_filled(decoder, BANK_CONSTANT,
                        (Filling){.width = width,
                                  .offset = (uint32_t)offset,
                                  .size = size,
                                  .is_signed = type->class == PTX_SIGNED});
    return true;
}

static bool address_if_fixed(const Program *program, const PtxVariable *variable, uint64_t *address)
{
    const PtxKernel *kernel = program->kernel;
    if (variable->space == PTX_SPACE_GLOBAL || variable->space == PTX_SPACE_CONST) {
        *address = variable->address;
        return true;
    }
    if (variable->role == PTX_VARIABLE_PARAMETER && variable->owner->is_kernel) {
        *address = layout()->parameters + variable->offset;
        return true;
    }
    for (uint32_t at = 0; at < kernel->shared_count; at++) {
        if (kernel->shared[at].variable == variable) {
            *address = shared_address(shared_array_number(kernel, at), kernel->shared[at].offset);
            return true;
        }
    }
    return false;
}

bool slot_if_fixed(Decoder *decoder, const PtxOperand *leaf, PtxWidth width, Slot *slot)
{
    uint64_t value = leaf->value, address;
    if (leaf->is_negated && width == PTX_WIDTH_PREDICATE && leaf->kind != PTX_OPERAND_IMMEDIATE)
        return false;
    switch (leaf->kind) {
    case PTX_OPERAND_REGISTER:
        *slot = decoder->code->slot_of[leaf->index];
        return *slot % BANK_COUNT != BANK_FRAME;
    case PTX_OPERAND_SPECIAL:
        if (special_is_time(leaf->index))
            return false;
        *slot = slot_special(decoder, leaf->index, width);
        return true;
    case PTX_OPERAND_IMMEDIATE:
        if (width == PTX_WIDTH_PREDICATE)
            value = (value != 0) != leaf->is_negated;
        break;
    case PTX_OPERAND_VARIABLE:
        if (!address_if_fixed(decoder->program, leaf->variable, &address))
            return false;
        value += address;
        break;
    case PTX_OPERAND_FUNCTION:
        value = layout_function_address(leaf->function->module->number, leaf->function->index);
        break;
    default:
        return false;
    }
    *slot = slot_constant(decoder, width, value);
    return true;
}

bool is_copy(const PtxInstruction *instruction)
{
    if (instruction->opcode == PTX_MOV)
        return instruction->operands[0].kind != PTX_OPERAND_LIST &&
               instruction->operands[1].kind != PTX_OPERAND_LIST;
    PtxSpace space = instruction->spaces[0];
    return instruction->opcode == PTX_CVTA &&
           (space == PTX_SPACE_GLOBAL || space == PTX_SPACE_CONST || space == PTX_SPACE_PARAM);
}

// Frames

static Slot frame_slot(const Decoder *decoder, PtxWidth width, uint32_t number)
{
    uint32_t offset = number * slot_bytes[width];
    if (width != PTX_WIDTH_PREDICATE)
        offset += decoder->code->predicate_bytes;
    if (width == PTX_WIDTH_64)
        offset += decoder->capacity[PTX_WIDTH_32] * slot_bytes[PTX_WIDTH_32];
    return offset + BANK_FRAME;
}

Slot slot_new(Decoder *decoder, PtxWidth width)
{
    return frame_slot(decoder, width, decoder->used[width]++);
}

// A register whose only assignment copies a fixed value needs no slot of its own, and the
// assignment no op. Most of a small kernel's instructions are such.
static void share_fixed_values(Decoder *decoder, const uint32_t *assignments)
{
    Code *code = decoder->code;
    const PtxFunction *function = code->function;
    const PtxOperand *leaves[PTX_MOST_LEAVES];
    for (const PtxBlock *block = code->flow->blocks;
         block < code->flow->blocks + code->flow->block_count; block++) {
        for (uint32_t at = block->first; at < block->first + block->count; at++) {
            const PtxInstruction *instruction = &function->instructions[at];
            if (instruction->guard != PTX_UNGUARDED ||
                (!is_copy(instruction) && instruction->opcode != PTX_LD))
                continue;
            uint32_t count = ptx_operand_leaves(&instruction->operands[0], leaves);
            for (uint32_t element = 0; element < count; element++) {
                uint32_t result = leaves[element]->index;
                if (leaves[element]->kind != PTX_OPERAND_REGISTER || assignments[result] != 1)
                    continue;
                PtxWidth width = ptx_width(function->registers[result].type);
                Slot slot;
                if (instruction->opcode == PTX_LD
                        ? slot_if_argument(decoder, instruction, element, width, &slot)
                        : slot_if_fixed(decoder, &instruction->operands[1], width, &slot))
                    code->slot_of[result] = slot;
            }
        }
    }
}

static uint32_t *count_assignments(const PtxFunction *function)
{
    uint32_t *assignments = NEW_ARRAY(uint32_t, function->register_count);
    const PtxOperand *leaves[PTX_MOST_LEAVES];
    for (uint32_t at = 0; at < function->instruction_count; at++)
        for (uint32_t leaf = ptx_leaves(&function->instructions[at], leaves); leaf-- > 0;)
            if (leaves[leaf]->kind == PTX_OPERAND_REGISTER && leaves[leaf]->is_written)
                assignments[leaves[leaf]->index]++;
    return assignments;
}

static void plan_local_memory(Arena *arena, Code *code)
{
    const PtxFunction *function = code->function;
    code->local_offset_of = ARENA_ARRAY(arena, uint32_t, function->variable_count);
    uint64_t size = 0;
    for (int is_addressed = 0; is_addressed <= 1; is_addressed++) {
        size = align_up(size, 64);
        code->addressed_start = (uint32_t)size;
        for (uint32_t at = 0; at < function->variable_count; at++) {
            const PtxVariable *variable = function->variables[at];
            if (!variable_is_in_frame(variable) ||
                (variable->space == PTX_SPACE_LOCAL || variable->address_taken) != is_addressed)
                continue;
            size = align_up(size, GREATER(variable->alignment, sizeof(uint32_t)));
            code->local_offset_of[at] = (uint32_t)size;
            size = LESSER(size + LESSER(variable->size, UINT32_MAX), UINT32_MAX / 2);
        }
    }
    code->local_size = (uint32_t)size;
}

static uint32_t count_deferred_loads(const Decoder *decoder)
{
    uint32_t count = 0;
    const PtxFunction *function = decoder->code->function;
    for (uint32_t at = 0; at < function->instruction_count; at++)
        count += decoder->uses[at].elements ? function->instructions[at].vector
                                            : decoder->uses[at].usage == PTX_USED_UNDER_GUARD;
    return LESSER(count, MOST_DEFERRED_LOADS);
}

void slots_plan(Decoder *decoder)
{
    Code *code = decoder->code;
    Arena *arena = &decoder->program->arena;
    const PtxFunction *function = code->function;
    const PtxSlots *slots = ptx_assign_slots(arena, code->flow);
    decoder->deferrals_left = count_deferred_loads(decoder);
    const uint32_t for_deferral[PTX_WIDTH_COUNT] = {
        [PTX_WIDTH_PREDICATE] = 1 + PTX_MOST_USES, [PTX_WIDTH_64] = 1};
    for (PtxWidth width = 0; width < PTX_WIDTH_COUNT; width++) {
        decoder->used[width] = slots->slot_count[width];
        decoder->capacity[width] = slots->slot_count[width] + SCRATCH_SLOTS + 1 +
                                   for_deferral[width] * decoder->deferrals_left;
    }
    code->predicate_bytes =
        (uint32_t)align_up((uint64_t)decoder->capacity[PTX_WIDTH_PREDICATE] * sizeof(LaneMask), 64);
    code->register_bytes = frame_slot(decoder, PTX_WIDTH_64, decoder->capacity[PTX_WIDTH_64]);
    for (PtxWidth width = 0; width < PTX_WIDTH_COUNT; width++) {
        decoder->sinks[width] = slot_new(decoder, width);
        for (unsigned at = 0; at < SCRATCH_SLOTS; at++)
            decoder->scratch[width][at] = slot_new(decoder, width);
    }
    code->slot_of = ARENA_ARRAY(arena, Slot, function->register_count);
    for (uint32_t at = 0; at < function->register_count; at++) {
        PtxWidth width = ptx_width(function->registers[at].type);
        code->slot_of[at] = frame_slot(decoder, width, slots->slot_of[at]);
        if (slots->read_unassigned[at])
            LIST_ADD(&code->cleared, (Operand){code->slot_of[at], width});
    }
    uint32_t *assignments = count_assignments(function);
    share_fixed_values(decoder, assignments);
    free(assignments);
    plan_local_memory(arena, code);
}
