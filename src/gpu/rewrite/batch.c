// Decides where the checks go. A branch between two loads keeps ptxas from overlapping them, so the
// accesses of a straight run of code are checked together, with one branch, before the first of
// them. The instructions that compute the later addresses move up to make that possible.
#include <string.h>

#include "gpu/rewrite/rewriter.h"

enum { LONGEST_RUN = 192, MOST_GROUPS = 12, WIDEST_GROUP = 1 << 20 };

// A register that never changes has been held against its variable, from `block` on.
typedef struct Fact {
    Group group;
    uint32_t block;
    const struct Fact *older;
} Fact;

typedef struct {
    Rewriter *rewriter;
    const PtxInstruction *head, *end;
    uint32_t number; // of the batch, from 1: what the marks below hold when they are set
    uint32_t *is_wanted, *is_written, *is_read; // by register; the last two by what stays in place
    const Fact **facts;                         // by register
    Group groups[MOST_GROUPS + MOST_REACHES];
    unsigned group_count;
    LIST(const Reach *) members;
} Batch;

static bool is_computation(const PtxInstruction *instruction)
{
    const PtxOperand *leaves[PTX_MOST_LEAVES];
    for (uint32_t at = 0, count = ptx_leaves(instruction, leaves); at < count; at++)
        if (leaves[at]->kind == PTX_OPERAND_SPECIAL)
            return false;
    PtxOpcode opcode = instruction->opcode;
    bool uses_carry = ptx_has(instruction, PTX_MOD_CC) || opcode == PTX_ADDC ||
                      opcode == PTX_SUBC || opcode == PTX_MADC;
    return opcode == PTX_CVTA || (ptx_row(opcode)->family == PTX_COMPUTES && !uses_carry);
}

static bool is_plain_load(const PtxInstruction *instruction)
{
    return instruction->opcode == PTX_LD && instruction->spaces[0] != PTX_SPACE_PARAM &&
           !ptx_has(instruction, PTX_MOD_VOLATILE) && !ptx_has(instruction, PTX_MOD_RELAXED) &&
           !ptx_has(instruction, PTX_MOD_ACQUIRE);
}

static const PtxInstruction *end_of_run(const Rewriter *rewriter, const PtxInstruction *head)
{
    const PtxBlock *block = &rewriter->flow->blocks[block_of(rewriter, head)];
    const PtxInstruction *end = head + 1,
                         *last = head - index_of(head) + block->first + block->count;
    for (; end < last && end < head + LONGEST_RUN; end++) {
        PtxFamily family = ptx_row(end->opcode)->family;
        if (step_of(rewriter, end)->starts_run ||
            (family != PTX_COMPUTES && family != PTX_ACCESSES && !step_of(rewriter, end)->reaches))
            break;
    }
    return end;
}

typedef enum { INPUTS, RESULTS } Side;

// Returns whether any register on that side has the mark, and with `sets` gives it to all.
static bool visit(const Batch *batch, const PtxInstruction *instruction, Side side, uint32_t *marks,
                  bool sets)
{
    const PtxOperand *leaves[PTX_MOST_LEAVES + 1];
    PtxOperand guard = {PTX_OPERAND_REGISTER, .is_read = true,
                        .index = (uint32_t)instruction->guard};
    uint32_t count = ptx_leaves(instruction, leaves);
    if (instruction->guard != PTX_UNGUARDED)
        leaves[count++] = &guard;
    bool is_marked = false;
    for (uint32_t at = 0; at < count; at++) {
        if (leaves[at]->kind != PTX_OPERAND_REGISTER ||
            !(side == INPUTS ? leaves[at]->is_read : leaves[at]->is_written))
            continue;
        is_marked |= marks[leaves[at]->index] == batch->number;
        if (sets)
            marks[leaves[at]->index] = batch->number;
    }
    return is_marked;
}

// The registers that the check of an access reads.
static unsigned inputs_of(const Reach *reach, uint32_t registers[4])
{
    const PtxOperand *operands[] = {reach->address->elements, reach->length, reach->unless};
    unsigned count = 0;
    for (size_t at = 0; at < COUNT_OF(operands); at++)
        if (operands[at] && operands[at]->kind == PTX_OPERAND_REGISTER)
            registers[count++] = operands[at]->index;
    if (reach->instruction->guard != PTX_UNGUARDED)
        registers[count++] = (uint32_t)reach->instruction->guard;
    return count;
}

static void mark_wanted(Batch *batch)
{
    for (const PtxInstruction *instruction = batch->end; --instruction > batch->head;) {
        const Step *step = step_of(batch->rewriter, instruction);
        if (visit(batch, instruction, RESULTS, batch->is_wanted, false))
            visit(batch, instruction, INPUTS, batch->is_wanted, true);
        for (unsigned nth = 0; nth < step->reach_count; nth++) {
            uint32_t registers[4];
            for (unsigned at = inputs_of(&step->reaches[nth], registers); at--;)
                if (!step->reaches[nth].is_checked)
                    batch->is_wanted[registers[at]] = batch->number;
        }
    }
}

static bool is_ready(const Batch *batch, const Reach *reach)
{
    uint32_t registers[4];
    for (unsigned at = inputs_of(reach, registers); at--;)
        if (batch->is_written[registers[at]] == batch->number)
            return false;
    return true;
}

static bool is_simple(const Reach *reach)
{
    return reach->address->elements->kind == PTX_OPERAND_REGISTER && !reach->length &&
           !reach->unless && !reach->lanes && reach->size == reach->alignment;
}

// Whether the two differ only in a constant offset that keeps the alignment.
static bool are_alike(const Reach *one, const Reach *other)
{
    const PtxInstruction *first = one->instruction, *second = other->instruction;
    return is_simple(one) && is_simple(other) &&
           one->address->elements->index == other->address->elements->index &&
           one->size == other->size && one->space == other->space &&
           first->guard == second->guard && first->guard_negated == second->guard_negated &&
           (one->address->value - other->address->value) % one->size == 0;
}

static bool is_known_good(const Batch *batch, const Reach *reach)
{
    if (!is_simple(reach))
        return false;
    int64_t offset = (int64_t)reach->address->value;
    bool has_lower = false, has_higher = false;
    for (const Fact *fact = batch->facts[reach->address->elements->index]; fact;
         fact = fact->older) {
        if (are_alike(fact->group.first, reach) &&
            dominates(batch->rewriter, fact->block, block_of(batch->rewriter, batch->head))) {
            has_lower |= fact->group.lowest <= offset;
            has_higher |= fact->group.highest >= offset;
        }
    }
    return has_lower && has_higher;
}

static void remember(Batch *batch, const Group *group)
{
    const Reach *reach = group->first;
    if (reach->judge != JUDGE_BY_VARIABLE || !is_simple(reach) ||
        reach->instruction->guard != PTX_UNGUARDED)
        return;
    uint32_t index = reach->address->elements->index;
    const PtxReference *writers = batch->rewriter->references[index].writers;
    Fact fact = {*group, block_of(batch->rewriter, batch->head), batch->facts[index]};
    if (writers && !writers->next)
        batch->facts[index] = arena_copy(&batch->rewriter->arena, &fact, sizeof fact);
}

static void admit(Batch *batch, Reach *reach)
{
    reach->is_checked = true;
    if (is_known_good(batch, reach))
        return;
    LIST_ADD(&batch->members, reach);
    int64_t offset = (int64_t)reach->address->value;
    for (Group *group = batch->groups; group < batch->groups + batch->group_count; group++) {
        if (are_alike(group->first, reach) &&
            (uint64_t)offset - (uint64_t)group->lowest + WIDEST_GROUP <
                2 * (uint64_t)WIDEST_GROUP) {
            group->lowest = LESSER(group->lowest, offset);
            group->highest = GREATER(group->highest, offset);
            return;
        }
    }
    batch->groups[batch->group_count++] = (Group){reach, offset, offset};
}

// The other checks put code around an instruction where it stands.
static bool can_move(const Batch *batch, const PtxInstruction *instruction)
{
    return !batch->rewriter->options->checks &&
           visit(batch, instruction, RESULTS, batch->is_wanted, false) &&
           !visit(batch, instruction, INPUTS, batch->is_written, false) &&
           !visit(batch, instruction, RESULTS, batch->is_written, false) &&
           !visit(batch, instruction, RESULTS, batch->is_read, false);
}

static void move_up(const Batch *batch, const PtxInstruction *instruction)
{
    Step *step = step_of(batch->rewriter, instruction);
    Text *text = &step_of(batch->rewriter, batch->head)->before;
    step->is_moved = true;
    if (step->instead.count)
        text_add(text, step->instead.items, step->instead.count);
    else
        emit(text, "%.*s", (int)instruction->text_length, instruction->text);
}

// A load moves too if an earlier batch has checked it, and no write lies on its way.
static void gather(Batch *batch)
{
    bool loads_can_move = true;
    for (const PtxInstruction *instruction = batch->head;
         instruction < batch->end && batch->group_count < MOST_GROUPS; instruction++) {
        Step *step = step_of(batch->rewriter, instruction);
        if (step->is_moved)
            continue;
        bool is_load = is_plain_load(instruction);
        if ((is_load ? loads_can_move && step->reaches->is_checked : is_computation(instruction)) &&
            can_move(batch, instruction)) {
            move_up(batch, instruction);
            continue;
        }
        for (Reach *reach = step->reaches; reach && reach < step->reaches + step->reach_count;
             reach++)
            if (!reach->is_checked && is_ready(batch, reach))
                admit(batch, reach);
        loads_can_move &= is_load || ptx_row(instruction->opcode)->family == PTX_COMPUTES ||
                          instruction->opcode == PTX_CVTA;
        visit(batch, instruction, INPUTS, batch->is_read, true);
        visit(batch, instruction, RESULTS, batch->is_written, true);
    }
}

static void look_up_argument(Batch *batch, Text *text, int number)
{
    Argument *argument = &batch->rewriter->arguments.items[number];
    uint32_t block = block_of(batch->rewriter, batch->head);
    if (argument->is_used_in_loop || dominates(batch->rewriter, argument->looked_up_in, block))
        return;
    emit_argument_lookup(batch->rewriter, text, number);
    argument->looked_up_in = block;
}

// The full checks go to the function's end where they can. If the quick ones were exact, the thread
// does not come back from them, which spares ptxas from keeping its registers and its warp
// together.
static void emit_batch(Batch *batch)
{
    Rewriter *rewriter = batch->rewriter;
    Step *head = step_of(rewriter, batch->head);
    Text *quick = &head->before, *full = head->is_nested ? quick : &rewriter->epilogue;
    unsigned label = rewriter->label_count++;
    bool is_padded = false; // so that it may fail a quick check and still be good
    FOR_EACH_ITEM(member, &batch->members)
        is_padded |= (*member)->instruction->padding > 0;
    bool is_exact = !is_padded;
    emit(quick, "mov.pred %%wsp0, 1;");
    for (const Group *group = batch->groups; group < batch->groups + batch->group_count; group++) {
        if (group->first->argument != NO_ARGUMENT)
            look_up_argument(batch, quick, group->first->argument);
        emit_quick_check(rewriter, quick, group);
        if (!is_padded)
            remember(batch, group);
        is_exact &= group->first->judge == JUDGE_BY_VARIABLE && !group->first->length;
    }
    emit(quick, head->is_nested ? "@%%wsp0 bra $wsgood%u;" : "@!%%wsp0 bra $wsfull%u;", label);
    emit(full, "$wsfull%u:", label);
    FOR_EACH_ITEM(member, &batch->members)
        emit_full_check(rewriter, full, *member);
    if (is_exact)
        emit(full, "trap;");
    else
        emit(full, "bra $wsgood%u;", label);
    emit(quick, "$wsgood%u:", label);
}

static void check_from(Batch *batch, const PtxInstruction *head)
{
    const Step *step = step_of(batch->rewriter, head);
    bool is_needed = false;
    batch->head = head;
    for (unsigned nth = 0; nth < step->reach_count; nth++) {
        Reach *reach = &step->reaches[nth];
        reach->is_checked |= is_known_good(batch, reach);
        is_needed |= !reach->is_checked;
    }
    if (!is_needed)
        return;
    batch->number++;
    batch->end = end_of_run(batch->rewriter, head);
    batch->group_count = 0;
    batch->members.count = 0;
    mark_wanted(batch);
    gather(batch);
    emit_batch(batch);
}

void check_accesses(Rewriter *rewriter)
{
    const PtxFunction *function = rewriter->function;
    Arena *arena = &rewriter->arena;
    uint32_t count = function->register_count;
    Batch batch = {.rewriter = rewriter,
                   .is_wanted = ARENA_ARRAY(arena, uint32_t, count),
                   .is_written = ARENA_ARRAY(arena, uint32_t, count),
                   .is_read = ARENA_ARRAY(arena, uint32_t, count),
                   .facts = ARENA_ARRAY(arena, const Fact *, count)};
    for (uint32_t at = 0; at < rewriter->flow->block_count; at++) {
        const PtxBlock *block = &rewriter->flow->blocks[at];
        for (uint32_t nth = 0; nth < block->count; nth++)
            check_from(&batch, &function->instructions[block->first + nth]);
    }
    LIST_FREE(&batch.members);
}
