// Follows undefined values from a load or a shuffle to their use. A register that one can reach has
// a taint beside it, in %wst and its number.
//
// A taint stands for the whole register. So where an instruction joins defined and undefined bits,
// the result counts as defined: that may miss a use, but reports none that is not one.
#include "check/undefined.h"
#include "gpu/rewrite/rewriter.h"

_Static_assert((int)USE_STORE == SHADOW_USE_STORE && (int)USE_ATOMIC == SHADOW_USE_ATOMIC,
               "kernels name them too");

static bool is_tracked(const Rewriter *rewriter, const PtxOperand *operand)
{
    return operand->kind == PTX_OPERAND_REGISTER && rewriter->is_tracked[operand->index];
}

const char *name_taint(Rewriter *rewriter, const PtxOperand *operand)
{
    return is_tracked(rewriter, operand) ? arena_format(&rewriter->arena, "%%wst%u", operand->index)
                                         : "0";
}

// Which registers have one

static bool computes(const PtxInstruction *instruction)
{
    return ptx_row(instruction->opcode)->family == PTX_COMPUTES || instruction->opcode == PTX_CVTA;
}

static bool gives_taints(const Rewriter *rewriter, const PtxInstruction *instruction)
{
    const Reach *reach = step_of(rewriter, instruction)->reaches;
    if (instruction->opcode == PTX_SHFL)
        return follows_shuffle(rewriter, instruction);
    return (instruction->opcode == PTX_LD || instruction->opcode == PTX_LDU) && reach &&
           reach_is_followed(reach) && rewriter_checks(rewriter, CHECKS_INIT);
}

// Nothing may come between a call and the loads of its results.
static bool can_be_tracked(const Rewriter *rewriter, uint32_t index)
{
    for (const PtxReference *writer = rewriter->references[index].writers; writer;
         writer = writer->next)
        if (is_part_of_call(writer->instruction))
            return false;
    return true;
}

typedef LIST(uint32_t) Pending;

static void track_results(Rewriter *rewriter, const PtxInstruction *instruction, Pending *pending)
{
    const PtxOperand *leaves[PTX_MOST_LEAVES];
    for (uint32_t at = 0, count = ptx_leaves(instruction, leaves); at < count; at++) {
        uint32_t index = leaves[at]->index;
        if (leaves[at]->kind != PTX_OPERAND_REGISTER || !leaves[at]->is_written ||
            rewriter->is_tracked[index] || !can_be_tracked(rewriter, index))
            continue;
        rewriter->is_tracked[index] = true;
        emit(&rewriter->prologue, ".reg .b32 %%wst%u; mov.b32 %%wst%u, 0;", index, index);
        LIST_ADD(pending, index);
    }
}

void find_tracked_registers(Rewriter *rewriter)
{
    const PtxFunction *function = rewriter->function;
    Pending pending = {0};
    rewriter->is_tracked = ARENA_ARRAY(&rewriter->arena, bool, function->register_count);
    for (uint32_t at = 0; at < function->instruction_count; at++)
        if (gives_taints(rewriter, &function->instructions[at]))
            track_results(rewriter, &function->instructions[at], &pending);
    while (pending.count)
        for (const PtxReference *reader =
                 rewriter->references[pending.items[--pending.count]].readers;
             reader; reader = reader->next)
            if (computes(reader->instruction))
                track_results(rewriter, reader->instruction, &pending);
    LIST_FREE(&pending);
}

// Memory

// A bit for each word that an element of an access lies in.
static unsigned words_of(uint32_t element, uint32_t size)
{
    return (unsigned)low_bits((size + WORD - 1) / WORD) << element * size / WORD;
}

// The rest of the register is defined after a narrow load.
void emit_loaded_taints(Rewriter *rewriter, Text *text, const Reach *reach)
{
    const PtxOperand *elements[PTX_MOST_LEAVES];
    uint32_t count = ptx_operand_leaves(reach->instruction->operands, elements);
    uint32_t size = reach->size / count, taint = (reach->probe + 1) << TAINT_SHIFT |
                                                 TAINT_UNCOMPUTED |
                                                 (size < WORD ? 0 : TAINT_UNMASKED);
    emit(text, "cvt.u32.u64 %%wsr0, %%wsd3;");
    for (uint32_t at = 0; at < count; at++) {
        if (!is_tracked(rewriter, elements[at]))
            continue;
        unsigned words = words_of(at, size);
        emit(text, "and.b32 %%wsr1, %%wsr0, %u; setp.eq.u32 %%wsp1, %%wsr1, %u;", words, words);
        emit(text, "%sselp.b32 %s, %u, 0, %%wsp1;", name_guard(rewriter, reach->instruction),
             name_taint(rewriter, elements[at]), taint);
    }
}

void emit_defined_results(Rewriter *rewriter, Text *text, const PtxInstruction *load)
{
    const PtxOperand *elements[PTX_MOST_LEAVES];
    for (uint32_t at = ptx_operand_leaves(load->operands, elements); at--;)
        if (is_tracked(rewriter, elements[at]))
            emit(text, "%smov.b32 %s, 0;", name_guard(rewriter, load),
                 name_taint(rewriter, elements[at]));
}

void emit_stored_taints(Rewriter *rewriter, Text *text, const Reach *reach)
{
    const PtxOperand *elements[PTX_MOST_LEAVES];
    uint32_t count = reach->instruction->opcode == PTX_ST
                         ? ptx_operand_leaves(&reach->instruction->operands[1], elements)
                         : 0;
    emit(text, "mov.b32 %%wsr2, 0; mov.b32 %%wsr3, 0;");
    for (uint32_t at = 0; at < count; at++) {
        if (!is_tracked(rewriter, elements[at]))
            continue;
        const char *taint = name_taint(rewriter, elements[at]);
        emit(text, "and.b32 %%wsr1, %s, %d; setp.eq.u32 %%wsp1, %%wsr1, 0;", taint,
             TAINT_UNCOMPUTED);
        emit(text, "@%%wsp1 max.u32 %%wsr2, %%wsr2, %s;", taint);
        if (reach->size / count < WORD)
            continue;
        unsigned copied = words_of(at, reach->size / count),
                 scratch = copied << (SCRATCH_WORDS_SHIFT - COPIED_WORDS_SHIFT);
        emit(text, "setp.ne.and.u32 %%wsp1, %s, 0, %%wsp1; @%%wsp1 or.b32 %%wsr3, %%wsr3, %u;",
             taint, scratch);
        emit(text, "and.b32 %%wsr1, %s, %d; setp.eq.u32 %%wsp1, %%wsr1, %d;", taint,
             TAINT_UNCOMPUTED | TAINT_UNMASKED, TAINT_UNCOMPUTED | TAINT_UNMASKED);
        emit(text, "@%%wsp1 or.b32 %%wsr3, %%wsr3, %u;", copied | scratch);
    }
    emit(text, "mov.b64 %%wsd5, {%%wsr2, %%wsr3};");
}

// Uses

static void check_use(Rewriter *rewriter, const PtxInstruction *instruction,
                      const PtxOperand *operand, Use use)
{
    if (!is_tracked(rewriter, operand))
        return;
    Text *text = &step_of(rewriter, instruction)->before;
    const char *taint = name_taint(rewriter, operand);
    emit(text, "mov.pred %%wsp1, 0; cvt.u64.u32 %%wsd1, %s;", taint);
    emit(text, "%ssetp.ne.u32 %%wsp1, %s, 0;",
         use == USE_BRANCH ? "" : name_guard(rewriter, instruction), taint);
    uint32_t probe = add_probe(rewriter, (Probe){PROBE_PLACE, instruction});
    emit_call(text, "@%wsp1 ", NULL, "__warpsan_use", name_shape(rewriter, probe, use), "%wsd1",
              NULL);
}

void check_uses(Rewriter *rewriter, const PtxInstruction *instruction)
{
    const Step *step = step_of(rewriter, instruction);
    if (ptx_ends_block(instruction) && instruction->guard != PTX_UNGUARDED)
        check_use(rewriter, instruction,
                  &(PtxOperand){PTX_OPERAND_REGISTER, .index = (uint32_t)instruction->guard},
                  USE_BRANCH);
    for (unsigned nth = 0; nth < step->reach_count; nth++)
        check_use(rewriter, instruction, step->reaches[nth].address->elements, USE_ADDRESS);
    if ((instruction->opcode == PTX_ATOM || instruction->opcode == PTX_RED) &&
        !ptx_has(instruction, PTX_MOD_EXCH) && !ptx_has(instruction, PTX_MOD_CAS))
        check_use(rewriter, instruction, ptx_address_operand(instruction, 0) + 1, USE_ATOMIC);
}

// Computations. Each rule leaves the result's taint in %wsr0, which starts as 0.

static void emit_greatest(Rewriter *rewriter, Text *text, const PtxInstruction *instruction)
{
    const PtxOperand *leaves[PTX_MOST_LEAVES];
    unsigned inputs = 0;
    for (uint32_t at = 0, count = ptx_leaves(instruction, leaves); at < count; at++)
        if (leaves[at]->is_read && leaves[at]->type != PTX_PRED && is_tracked(rewriter, leaves[at]))
            emit(text, inputs++ ? "max.u32 %%wsr0, %%wsr0, %s;" : "mov.b32 %%wsr0, %s;",
                 name_taint(rewriter, leaves[at]));
    emit(text, "and.b32 %%wsr0, %%wsr0, %d;", ~TAINT_UNCOMPUTED);
}

// Runs `action` in the threads where the predicate has that value.
static void emit_where(Rewriter *rewriter, Text *text, const PtxOperand *predicate, bool value,
                       const char *action)
{
    if (predicate->kind == PTX_OPERAND_REGISTER)
        emit(text, "@%s%s %s", value == predicate->is_negated ? "!" : "",
             name_operand(rewriter, predicate), action);
    else if (predicate->kind == PTX_OPERAND_IMMEDIATE && (predicate->value != 0) == value)
        emit(text, "%s", action);
}

static void add_where(Rewriter *rewriter, Text *text, const PtxOperand *predicate, bool value,
                      const PtxOperand *input)
{
    if (is_tracked(rewriter, input))
        emit_where(rewriter, text, predicate, value,
                   arena_format(&rewriter->arena, "max.u32 %%wsr0, %%wsr0, %s;",
                                name_taint(rewriter, input)));
}

static void emit_selection(Rewriter *rewriter, Text *text, const PtxOperand *operands)
{
    add_where(rewriter, text, &operands[3], true, &operands[1]);
    add_where(rewriter, text, &operands[3], false, &operands[2]);
    if (is_tracked(rewriter, &operands[3]))
        emit(text, "max.u32 %%wsr0, %%wsr0, %s;", name_taint(rewriter, &operands[3]));
}

// One side of `and` decides alone where it is false, and one of `or` where it is true.
static void emit_logic(Rewriter *rewriter, Text *text, const PtxInstruction *instruction)
{
    const PtxOperand *operands = instruction->operands;
    add_where(rewriter, text, &operands[2], instruction->opcode == PTX_AND, &operands[1]);
    add_where(rewriter, text, &operands[1], instruction->opcode == PTX_AND, &operands[2]);
}

static void emit_comparison(Rewriter *rewriter, Text *text, const PtxInstruction *instruction)
{
    emit_greatest(rewriter, text, instruction);
    if (ptx_has(instruction, PTX_MOD_AND) || ptx_has(instruction, PTX_MOD_OR))
        emit_where(rewriter, text, &instruction->operands[3], ptx_has(instruction, PTX_MOD_OR),
                   "mov.b32 %wsr0, 0;");
}

static bool is_neutral(const PtxInstruction *instruction, const PtxOperand *input)
{
    return input->kind == PTX_OPERAND_IMMEDIATE &&
           (instruction->opcode == PTX_XOR || (instruction->opcode == PTX_AND && input->value));
}

// The result is undefined if all its data is, and the other operands are numbers.
static void emit_least(Rewriter *rewriter, Text *text, const PtxInstruction *instruction)
{
    bool has_data = false;
    for (uint32_t nth = 1; nth < instruction->operand_count; nth++) {
        const PtxOperand *leaves[PTX_MOST_LEAVES];
        bool is_data = ptx_row(instruction->opcode)->data_operands >> nth & 1;
        for (uint32_t at = ptx_operand_leaves(&instruction->operands[nth], leaves); at--;) {
            if (is_data ? is_neutral(instruction, leaves[at])
                        : leaves[at]->kind == PTX_OPERAND_IMMEDIATE)
                continue;
            if (!is_data || !is_tracked(rewriter, leaves[at]))
                return;
            emit(text, has_data ? "min.u32 %%wsr1, %%wsr1, %s;" : "mov.b32 %%wsr1, %s;",
                 name_taint(rewriter, leaves[at]));
            has_data = true;
        }
    }
    if (has_data)
        emit(text, "and.b32 %%wsr0, %%wsr1, %d;",
             instruction->opcode == PTX_MOV ? ~0 : ~TAINT_UNMASKED);
}

// No other operand can define any bit of an input that is undefined as a whole.
static void emit_exclusive_or(Rewriter *rewriter, Text *text, const PtxInstruction *instruction)
{
    emit_least(rewriter, text, instruction);
    for (const PtxOperand *input = instruction->operands + 1; input <= instruction->operands + 2;
         input++) {
        const char *taint = name_taint(rewriter, input);
        if (is_tracked(rewriter, input))
            emit(text,
                 "and.b32 %%wsr1, %s, %d; setp.ne.u32 %%wsp1, %%wsr1, 0; @%%wsp1 mov.b32 %%wsr0, "
                 "%s;",
                 taint, TAINT_UNMASKED, taint);
    }
}

// A conversion of two values into the halves of one register.
static void emit_packing(Rewriter *rewriter, Text *text, const PtxOperand *operands)
{
    if (is_tracked(rewriter, &operands[1]) && is_tracked(rewriter, &operands[2]))
        emit(text, "min.u32 %%wsr0, %s, %s; and.b32 %%wsr0, %%wsr0, %d;",
             name_taint(rewriter, &operands[1]), name_taint(rewriter, &operands[2]),
             ~TAINT_UNCOMPUTED);
}

static void emit_rule(Rewriter *rewriter, Text *text, const PtxInstruction *instruction)
{
    PtxOpcode opcode = instruction->opcode;
    PtxDefinedness rule = ptx_definedness(instruction);
    if (opcode == PTX_SELP)
        emit_selection(rewriter, text, instruction->operands);
    else if ((opcode == PTX_AND || opcode == PTX_OR) && instruction->types[0] == PTX_PRED)
        emit_logic(rewriter, text, instruction);
    else if (opcode == PTX_SETP || opcode == PTX_SET)
        emit_comparison(rewriter, text, instruction);
    else if (opcode == PTX_CVT && instruction->operand_count > 2)
        emit_packing(rewriter, text, instruction->operands);
    else if (opcode == PTX_XOR)
        emit_exclusive_or(rewriter, text, instruction);
    else if (rule == PTX_MOVES_BITS || rule == PTX_MASKS_BITS)
        emit_least(rewriter, text, instruction);
    else
        emit_greatest(rewriter, text, instruction);
}

void pass_taints_on(Rewriter *rewriter, const PtxInstruction *instruction)
{
    if (gives_taints(rewriter, instruction))
        return;
    Text *text = &step_of(rewriter, instruction)->before;
    const PtxOperand *leaves[PTX_MOST_LEAVES];
    bool is_worked_out = false;
    for (uint32_t at = 0, count = ptx_leaves(instruction, leaves); at < count; at++) {
        if (!leaves[at]->is_written || !is_tracked(rewriter, leaves[at]))
            continue;
        if (!is_worked_out) {
            emit(text, "mov.b32 %%wsr0, 0;");
            if (computes(instruction))
                emit_rule(rewriter, text, instruction);
        }
        is_worked_out = true;
        emit(text, "%smov.b32 %s, %%wsr0;", name_guard(rewriter, instruction),
             name_taint(rewriter, leaves[at]));
    }
}
