// Turns a function's instructions into ops, in the order in which lanes reconverge.
#include <string.h>

#include "cpu/bulk/bulk.h"
#include "cpu/compute/compute.h"
#include "cpu/control.h"
#include "cpu/decode/decoder.h"
#include "cpu/failure.h"
#include "cpu/matrix/matrix.h"
#include "cpu/memory/declaration.h"
#include "cpu/memory/excused.h"
#include "cpu/memory/local.h"
#include "cpu/memory/trail.h"
#include "cpu/specials.h"
#include "cpu/texture/texture.h"

static OpInfo *new_info(Decoder *decoder, const PtxInstruction *instruction, uint32_t index)
{
    OpInfo *info = ARENA_NEW(&decoder->program->arena, OpInfo);
    info->detail = (OpDetail){.instruction = instruction, .carry = decoder->program->carry};
    info->instruction = index;
    return info;
}

// Handlers that may take lanes out of the running strand need a guard that splits it.
static void add_guard(const Decoder *decoder, Op *op, int32_t guard, bool negated, bool splits)
{
    if (guard == PTX_UNGUARDED)
        return;
    op->guard = decoder->code->slot_of[guard];
    op->unguarded = op->run;
    op->run = control_guard(op->run, negated, splits);
}

// An op that prepares for instruction `index` or follows it up, and has no operands of its own.
static Op helper_op(Decoder *decoder, uint32_t index, Handler *handler)
{
    return (Op){.run = handler, .detail = &new_info(decoder, NULL, index)->detail};
}

// Adds `mov` or `not` from one slot to another, on behalf of `original`.
static void add_move(Decoder *decoder, const PtxInstruction *original, PtxOpcode opcode, Operand to,
                     Slot from)
{
    static const PtxType types[] = {PTX_PRED, PTX_B32, PTX_B64};
    Arena *arena = &decoder->program->arena;
    PtxInstruction *move = arena_copy(arena, original, sizeof *original);
    PtxOperand leaves[2] = {{.type = types[to.width], .is_written = true},
                            {.type = types[to.width], .is_read = true}};
    *move = (PtxInstruction){.opcode = opcode,
                             .guard = opcode == PTX_MOV ? original->guard : PTX_UNGUARDED,
                             .guard_negated = original->guard_negated,
                             .vector = 1,
                             .type_count = 1,
                             .types = {types[to.width]},
                             .operand_count = 2,
                             .operands = arena_copy(arena, leaves, sizeof leaves),
                             .function = original->function};
    OpInfo *info = new_info(decoder, move, (uint32_t)(original - original->function->instructions));
    Operand operands[2] = {{to.slot, to.width, &move->operands[0]},
                           {from, to.width, &move->operands[1]}};
    info->detail.operands = arena_copy(arena, operands, sizeof operands);
    info->detail.operand_count = 2;
    Op op = {.slots = {to.slot, from}, .detail = &info->detail};
    op.run = compute_choose(arena, &info->detail);
    add_guard(decoder, &op, move->guard, move->guard_negated, false);
    LIST_ADD(&decoder->ops, op);
}

static Slot take_scratch(Decoder *decoder, PtxWidth width)
{
    unsigned number = decoder->scratch_used[width]++;
    decoder->is_too_complex |= number >= SCRATCH_SLOTS;
    return decoder->scratch[width][number % SCRATCH_SLOTS];
}

static Slot decode_register(Decoder *decoder, const OpInfo *info, const PtxOperand *leaf,
                            PtxWidth width)
{
    Slot slot = leaf->kind == PTX_OPERAND_REGISTER ? decoder->code->slot_of[leaf->index]
                                                   : slot_special(decoder, leaf->index, width);
    if (!leaf->is_negated || width != PTX_WIDTH_PREDICATE)
        return slot;
    Operand negated = {take_scratch(decoder, width), width};
    add_move(decoder, info->detail.instruction, PTX_NOT, negated, slot);
    return negated.slot;
}

// A value that an op has to put into a scratch slot each time: the time, or an address in the
// frame.
static Slot decode_varying(Decoder *decoder, const OpInfo *info, Handler *handler, int64_t offset,
                           PtxWidth width)
{
    Op op = helper_op(decoder, info->instruction, handler);
    op.slots[0] = take_scratch(decoder, width);
    op.slots[1] = width;
    op.offset = offset;
    LIST_ADD(&decoder->ops, op);
    return op.slots[0];
}

static Operand decode_leaf(Decoder *decoder, const OpInfo *info, const PtxOperand *leaf)
{
    const Code *code = decoder->code;
    const PtxInstruction *instruction = info->detail.instruction;
    PtxType type = leaf->kind == PTX_OPERAND_REGISTER ? code->function->registers[leaf->index].type
                                                      : leaf->type;
    Operand operand = {.width = type == PTX_NO_TYPE ? PTX_WIDTH_64 : ptx_width(type),
                       .source = leaf};
    operand.slot = decoder->sinks[operand.width];
    if (slot_if_fixed(decoder, leaf, operand.width, &operand.slot))
        return operand;
    if (leaf->kind == PTX_OPERAND_SPECIAL && special_is_time(leaf->index))
        operand.slot = decode_varying(decoder, info, read_time, leaf->index, operand.width);
    else if (leaf->kind == PTX_OPERAND_REGISTER || leaf->kind == PTX_OPERAND_SPECIAL)
        operand.slot = decode_register(decoder, info, leaf, operand.width);
    else if (leaf->kind == PTX_OPERAND_VARIABLE && leaf->variable->owner != code->function)
        decoder->is_too_complex = true; // a local variable at module scope, from before the ABI
    else if (leaf->kind == PTX_OPERAND_VARIABLE && instruction->opcode != PTX_CALL &&
             !local_is_direct(code, instruction, NULL))
        operand.slot = decode_varying(
            decoder, info, local_take_address,
            (int64_t)(code->local_offset_of[leaf->variable->index] + leaf->value), operand.width);
    return operand;
}

static void decode_operands(Decoder *decoder, Op *op, OpInfo *info)
{
    const PtxOperand *leaves[PTX_MOST_LEAVES];
    OpDetail *detail = &info->detail;
    detail->operand_count = ptx_leaves(detail->instruction, leaves);
    detail->operands = ARENA_ARRAY(&decoder->program->arena, Operand, detail->operand_count);
    memset(decoder->scratch_used, 0, sizeof decoder->scratch_used);
    decoder->is_too_complex = false;
    for (uint32_t at = 0; at < detail->operand_count; at++) {
        detail->operands[at] = decode_leaf(decoder, info, leaves[at]);
        if (at < OP_SLOTS)
            op->slots[at] = detail->operands[at].slot;
    }
}

// Copies and loads of kernel arguments become moves, or nothing where the result shares the slot.
static bool decode_as_moves(Decoder *decoder, const OpInfo *info)
{
    const PtxInstruction *instruction = info->detail.instruction;
    const Operand *operands = info->detail.operands;
    Slot sources[PTX_MOST_LEAVES];
    uint32_t count = 0;
    if (is_copy(instruction))
        sources[count++] = operands[1].slot;
    else if (instruction->opcode != PTX_LD)
        return false;
    for (; operands[count].source->is_written; count++)
        if (!slot_if_argument(decoder, instruction, count, operands[count].width, &sources[count]))
            return false;
    for (uint32_t at = 0; at < count; at++)
        if (operands[at].slot != sources[at])
            add_move(decoder, instruction, PTX_MOV, operands[at], sources[at]);
    return true;
}

// Loads whose race check waits for a use

// An op that goes before some later instruction.
typedef struct Deferral {
    Op op;
    struct Deferral *next;
} Deferral;

// Of those for one instruction, the last goes first.
static void defer_op(Decoder *decoder, const PtxInstruction *instruction, Op op)
{
    Deferral deferral = {op, map_get(&decoder->deferred, (uintptr_t)instruction)};
    map_put(&decoder->deferred, (uintptr_t)instruction,
            arena_copy(&decoder->program->arena, &deferral, sizeof deferral));
}

// A condition's slot may hold another register by the time of the use, so each is read at its gate.
static void defer_to(Decoder *decoder, const AccessSite *site, const PtxUse *use)
{
    Slot lanes =
        use->condition_count ? slot_new(decoder, PTX_WIDTH_PREDICATE) : site->deferred_lanes;
    defer_op(decoder, use->instruction, (Op){excused_check_deferred, {lanes}, .access = site});
    for (unsigned at = 0; at < use->condition_count; at++) {
        PtxCondition condition = use->conditions[at];
        PtxType type = decoder->code->function->registers[condition.index].type;
        Slot before = at ? lanes : site->deferred_lanes;
        defer_op(decoder, condition.gate,
                 (Op){excused_apply_condition,
                      {lanes, before, decoder->code->slot_of[condition.index], type,
                       condition.negated}});
    }
}

bool decode_defer(Decoder *decoder, AccessSite *site, const PtxLoadUse *uses, uint32_t bytes)
{
    if (!decoder->deferrals_left)
        return false;
    decoder->deferrals_left--;
    AccessSite *part = arena_copy(&decoder->program->arena, site, sizeof *site);
    site->deferred = part;
    part->unused_bytes |= ~bytes & (uint32_t)low_bits(site->size);
    part->deferred_lanes = slot_new(decoder, PTX_WIDTH_PREDICATE);
    part->deferred_addresses = slot_new(decoder, PTX_WIDTH_64);
    LIST_ADD(&decoder->code->cleared, (Operand){part->deferred_lanes, PTX_WIDTH_PREDICATE});
    for (const PtxUse *use = uses->uses; use < uses->uses + uses->use_count; use++)
        defer_to(decoder, part, use);
    return true;
}

static void add_deferred_ops(Decoder *decoder, const PtxInstruction *instruction, uint32_t index)
{
    for (Deferral *deferral = map_get(&decoder->deferred, (uintptr_t)instruction); deferral;
         deferral = deferral->next) {
        deferral->op.detail = helper_op(decoder, index, NULL).detail;
        LIST_ADD(&decoder->ops, deferral->op);
    }
}

static void add_declaration(Decoder *decoder, const OpInfo *info)
{
    int64_t excess;
    const PtxOperand *bound = declaration_bound(info->detail.instruction, &excess);
    for (uint32_t at = 0; bound && at < info->detail.operand_count; at++) {
        const Operand *operand = &info->detail.operands[at];
        if (operand->source != bound)
            continue;
        Op op = helper_op(decoder, info->instruction, declaration_note);
        op.slots[0] = operand->slot;
        op.slots[1] = operand->width;
        op.offset = excess;
        LIST_ADD(&decoder->ops, op);
    }
}

// Pointers that an instruction loads or changes are noted, to explain a bad address later.
static void add_with_trail(Decoder *decoder, Op op, const OpInfo *info)
{
    const PtxInstruction *instruction = info->detail.instruction;
    const Operand *operands = info->detail.operands;
    add_declaration(decoder, info);
    const Operand *input = trail_input(decoder->code, &info->detail);
    bool is_load = instruction->opcode == PTX_LD;
    if (input) {
        Op before = helper_op(decoder, info->instruction, trail_note_input);
        before.slots[0] = input->slot;
        before.slots[1] = input->width;
        LIST_ADD(&decoder->ops, before);
    }
    LIST_ADD(&decoder->ops, op);
    for (uint32_t at = 0; input && operands[at].source->is_written; at++) {
        if (!trail_wants(decoder->code, &operands[at]))
            continue;
        Op after = helper_op(decoder, info->instruction, trail_note_result);
        Slot slots[] = {operands[at].slot, operands[at].width, at,
                        instruction->spaces[0] == PTX_SPACE_LOCAL};
        memcpy(after.slots, slots, sizeof slots);
        after.offset = is_load ? op.offset + (int64_t)at * op.access->element_size : 0;
        add_guard(decoder, &after, instruction->guard, instruction->guard_negated, false);
        LIST_ADD(&decoder->ops, after);
    }
}

static Handler *choose_compute(Decoder *decoder, Op *op, OpInfo *info)
{
    (void)op;
    return compute_choose(&decoder->program->arena, &info->detail);
}

static Handler *choose_hint(Decoder *decoder, Op *op, OpInfo *info)
{
    (void)decoder, (void)op;
    return info->detail.instruction->opcode == PTX_CREATEPOLICY ? bulk_create_policy
                                                                : control_nothing;
}

static const struct {
    Chooser *choose;
    bool splits; // its handlers may take lanes out of the running strand
} families[] = {
    [PTX_COMPUTES] = {choose_compute},       [PTX_ACCESSES] = {choose_access},
    [PTX_BRANCHES] = {choose_control, true}, [PTX_EXCHANGES] = {choose_exchange, true},
    [PTX_ORDERS] = {choose_order, true},     [PTX_MULTIPLIES_MATRICES] = {choose_matrix, true},
    [PTX_SAMPLES] = {choose_texture},        [PTX_HINTS] = {choose_hint},
};

static void decode_instruction(Decoder *decoder, uint32_t index)
{
    const PtxInstruction *instruction = &decoder->code->function->instructions[index];
    add_deferred_ops(decoder, instruction, index);
    OpInfo *info = new_info(decoder, instruction, index);
    Op op = {.detail = &info->detail};
    decode_operands(decoder, &op, info);
    if (!decoder->is_too_complex && decode_as_moves(decoder, info))
        return;
    PtxFamily family = ptx_row(instruction->opcode)->family;
    if (families[family].choose && !decoder->is_too_complex)
        op.run = families[family].choose(decoder, &op, info);
    bool is_supported = op.run;
    if (!is_supported)
        op.run = fail_as_unsupported;
    add_guard(decoder, &op, instruction->guard, instruction->guard_negated,
              families[family].splits);
    if (is_supported)
        add_with_trail(decoder, op, info);
    else
        LIST_ADD(&decoder->ops, op);
}

// Blocks

static bool falls_through(const PtxInstruction *last)
{
    return last->guard != PTX_UNGUARDED || !ptx_ends_block(last);
}

// Until the ops have their final place, a branch holds the instruction that it goes to as its
// offset.
static void decode_block(Decoder *decoder, uint32_t number)
{
    const PtxFlow *flow = decoder->code->flow;
    const PtxBlock *block = &flow->blocks[number];
    uint32_t end = block->first + block->count;
    const PtxInstruction *last = &flow->function->instructions[end - 1];
    bool is_idle_jump = last->opcode == PTX_BRA && last->guard == PTX_UNGUARDED &&
                        flow->block_of[last->operands[0].index] == number + 1;
    for (uint32_t at = block->first; at < end - is_idle_jump; at++)
        decode_instruction(decoder, at);
    if (falls_through(last) && flow->block_of[end] != number + 1) {
        Op jump = helper_op(decoder, end - 1, control_jump);
        jump.offset = end;
        LIST_ADD(&decoder->ops, jump);
    }
}

// The first block after `number` that lanes can reach without passing through `number`.
static uint32_t first_join(const PtxFlow *flow, uint32_t number)
{
    enum { FARTHEST = 64 };
    uint32_t end = number + (flow->blocks[number].predecessor_count == 1);
    for (; end > number && end < flow->block_count && end < number + FARTHEST; end++)
        for (uint32_t at = 0; at < flow->blocks[end].predecessor_count; at++)
            if (flow->blocks[end].predecessors[at] < number)
                return end;
    return end;
}

void decode_function(Decoder *decoder, Code *code)
{
    Arena *arena = &decoder->program->arena;
    const PtxFlow *flow = code->flow;
    decoder->code = code;
    decoder->uses = ptx_load_uses(arena, flow);
    decoder->ops.count = 0;
    slots_plan(decoder);
    uint32_t *starts = NEW_ARRAY(uint32_t, flow->block_count + 1);
    for (uint32_t number = 0; number < flow->block_count; number++) {
        decode_block(decoder, number);
        starts[number + 1] = (uint32_t)decoder->ops.count;
    }
    code->op_count = (uint32_t)decoder->ops.count;
    code->ops = memcpy(allocate_aligned(code->op_count * sizeof(Op)), decoder->ops.items,
                       code->op_count * sizeof(Op));
    for (uint32_t number = 0; number < flow->block_count; number++)
        if (starts[number] < starts[number + 1])
            ((OpInfo *)code->ops[starts[number]].detail)->alone_until =
                &code->ops[starts[first_join(flow, number)]];
    for (Op *op = code->ops; op < code->ops + code->op_count; op++)
        control_link(arena, code, op, starts);
    free(starts);
    map_release(&decoder->deferred);
}
