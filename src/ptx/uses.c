// Follows each loaded value through the instructions that compute with it, to where it matters.
// Registers are followed whatever path assigned them, which can only find more uses than there are.
#include "ptx/uses.h"

#include <string.h>

#include "base/list.h"
#include "ptx/values.h"

// Beyond these, a load simply counts as used.
enum { MOST_STEPS = 1024, MOST_BLOCKS_BETWEEN = 64, MOST_CALL_SETUP = 64, MOST_STEPS_TO_GATE = 16 };

// Of an instruction, counted in the order of the blocks.
typedef struct {
    uint32_t position;
    uint32_t stretch; // changes at every synchronization, and at the ends of a loop that may wait
    uint32_t loop_edges; // changes at the ends of every loop
} Numbers;

typedef struct {
    const PtxFlow *flow;
    const PtxInstruction *instructions, *end;
    const PtxReferences *references;
    bool *matters;    // by register: something other than a computation depends on it
    Numbers *numbers; // by instruction
    bool has_swaps;
    // For the load in hand. Stamps spare clearing the arrays.
    const PtxInstruction *load;
    const PtxOperand *results; // all of them, or one element
    bool looks_far;            // past computations in a branch, whose results may still be dropped
    uint32_t *derived, stamp;  // by register
    LIST(uint32_t) work;
    LIST(const PtxInstruction *) sinks;
    LIST(PtxUse) uses;
} Analysis;

static size_t index_of(const Analysis *analysis, const PtxInstruction *instruction)
{
    return (size_t)(instruction - analysis->instructions);
}

static uint32_t position_of(const Analysis *analysis, const PtxInstruction *instruction)
{
    return analysis->numbers[index_of(analysis, instruction)].position;
}

static uint32_t stretch_of(const Analysis *analysis, const PtxInstruction *instruction)
{
    return analysis->numbers[index_of(analysis, instruction)].stretch;
}

static uint32_t block_of(const Analysis *analysis, const PtxInstruction *instruction)
{
    return analysis->flow->block_of[index_of(analysis, instruction)];
}

static void mark_inputs(Analysis *analysis, const PtxInstruction *instruction)
{
    const PtxOperand *leaves[PTX_MOST_LEAVES + 1];
    uint32_t count = ptx_leaves(instruction, leaves);
    PtxOperand guard = {PTX_OPERAND_REGISTER, .is_read = true,
                        .index = (uint32_t)instruction->guard};
    if (instruction->guard != PTX_UNGUARDED)
        leaves[count++] = &guard;
    for (uint32_t at = 0; at < count; at++) {
        const PtxOperand *leaf = leaves[at];
        if (leaf->kind == PTX_OPERAND_REGISTER && leaf->is_read &&
            !analysis->matters[leaf->index]) {
            analysis->matters[leaf->index] = true;
            LIST_ADD(&analysis->work, leaf->index);
        }
    }
}

static void find_what_matters(Analysis *analysis)
{
    for (const PtxInstruction *at = analysis->instructions; at < analysis->end; at++)
        if (!ptx_only_computes(at) && block_of(analysis, at) != PTX_UNREACHABLE)
            mark_inputs(analysis, at);
    while (analysis->work.count) {
        uint32_t index = analysis->work.items[--analysis->work.count];
        for (const PtxReference *writer = analysis->references[index].writers; writer;
             writer = writer->next)
            mark_inputs(analysis, writer->instruction);
    }
}

static bool result_matters(const Analysis *analysis, const PtxInstruction *instruction)
{
    const PtxOperand *leaves[PTX_MOST_LEAVES];
    for (uint32_t at = 0, count = ptx_operand_leaves(instruction->operands, leaves); at < count;
         at++)
        if (leaves[at]->kind == PTX_OPERAND_REGISTER && analysis->matters[leaves[at]->index])
            return true;
    return false;
}

static bool is_live(const Analysis *analysis, const PtxInstruction *instruction)
{
    return block_of(analysis, instruction) != PTX_UNREACHABLE &&
           (!ptx_only_computes(instruction) || result_matters(analysis, instruction));
}

// A relaxed atomic whose result is dropped cannot be waiting for a flag.
static bool synchronizes(const Analysis *analysis, const PtxInstruction *instruction)
{
    const PtxRow *row = ptx_row(instruction->opcode);
    return row->family == PTX_ORDERS || instruction->opcode == PTX_CALL ||
           (instruction->opcode == PTX_ATOM
                ? result_matters(analysis, instruction)
                : instruction->opcode != PTX_RED && row->reads_memory && row->writes_memory) ||
           ptx_acquires_or_releases(instruction);
}

// With -G, nvcc leaves CUDA's atomicCAS a function of its own.
static bool is_swap(const PtxInstruction *instruction)
{
    if (instruction->opcode != PTX_CALL)
        return instruction->opcode == PTX_ATOM && ptx_has(instruction, PTX_MOD_CAS);
    const PtxFunction *callee = instruction->operands[1].function;
    return callee && callee->parameter_count == 3 && strstr(callee->name, "tomicCAS");
}

static bool may_poll(const PtxInstruction *instruction)
{
    return ptx_has(instruction, PTX_MOD_VOLATILE) || ptx_has(instruction, PTX_MOD_RELAXED);
}

// By block, and one more: how many instructions before it may wait for another thread.
static uint32_t *count_waits(const Analysis *analysis, Arena *arena)
{
    uint32_t *waits = ARENA_ARRAY(arena, uint32_t, analysis->flow->block_count + 1);
    for (uint32_t index = 0; index < analysis->flow->block_count; index++) {
        const PtxBlock *block = &analysis->flow->blocks[index];
        waits[index + 1] = waits[index];
        for (uint32_t at = block->first; at < block->first + block->count; at++)
            waits[index + 1] += synchronizes(analysis, &analysis->instructions[at]) ||
                                may_poll(&analysis->instructions[at]);
    }
    return waits;
}

static void cross_edge(Numbers *numbers, const uint32_t *waits, uint32_t from, uint32_t to)
{
    if (to > from)
        return;
    numbers->loop_edges++;
    numbers->stretch += waits[from + 1] != waits[to];
}

static void number_instructions(Analysis *analysis, Arena *arena)
{
    const uint32_t *waits = count_waits(analysis, arena);
    Numbers numbers = {0};
    for (uint32_t index = 0; index < analysis->flow->block_count; index++) {
        const PtxBlock *block = &analysis->flow->blocks[index];
        for (uint32_t at = 0; at < block->predecessor_count; at++)
            cross_edge(&numbers, waits, block->predecessors[at], index);
        for (uint32_t at = block->first; at < block->first + block->count; at++) {
            analysis->numbers[at] = numbers;
            numbers.position++;
            numbers.stretch += synchronizes(analysis, &analysis->instructions[at]);
            analysis->has_swaps |= is_swap(&analysis->instructions[at]);
        }
        for (uint32_t at = 0; at < block->successor_count; at++)
            cross_edge(&numbers, waits, index, block->successors[at]);
    }
}

static void follow_results(Analysis *analysis, const PtxOperand *results)
{
    const PtxOperand *leaves[PTX_MOST_LEAVES];
    for (uint32_t at = 0, count = ptx_operand_leaves(results, leaves); at < count; at++) {
        if (leaves[at]->kind == PTX_OPERAND_REGISTER &&
            analysis->derived[leaves[at]->index] != analysis->stamp) {
            analysis->derived[leaves[at]->index] = analysis->stamp;
            LIST_ADD(&analysis->work, leaves[at]->index);
        }
    }
}

static const PtxVariable *argument_accessed(const PtxInstruction *instruction, PtxOpcode opcode)
{
    if (instruction->opcode != opcode)
        return NULL;
    const PtxVariable *variable = ptx_address_operand(instruction, 0)->elements->variable;
    return variable && variable->role == PTX_VARIABLE_ARGUMENT ? variable : NULL;
}

// Takes the results of the call that `store` prepares as computed from it. Returns the call.
static const PtxInstruction *follow_call(Analysis *analysis, const PtxInstruction *store)
{
    const PtxInstruction *call = store;
    while (call->opcode != PTX_CALL)
        if (++call == analysis->end || call - store > MOST_CALL_SETUP)
            return store;
    for (const PtxInstruction *at = call + 1;
         !is_swap(call) && at < analysis->end && argument_accessed(at, PTX_LD); at++)
        follow_results(analysis, at->operands);
    return call;
}

static void start_deriving(Analysis *analysis)
{
    analysis->stamp++;
    analysis->work.count = analysis->sinks.count = 0;
    follow_results(analysis, analysis->results);
}

// Stamps all that is computed from the load, and collects what else reads any of it. Returns false
// if that is too much.
static bool derive(Analysis *analysis)
{
    unsigned steps = 0;
    start_deriving(analysis);
    while (analysis->work.count) {
        uint32_t index = analysis->work.items[--analysis->work.count];
        for (const PtxReference *use = analysis->references[index].readers; use; use = use->next) {
            const PtxInstruction *reader = use->instruction;
            if (++steps > MOST_STEPS)
                return false;
            if (ptx_only_computes(reader))
                follow_results(analysis, reader->operands);
            else if (argument_accessed(reader, PTX_ST))
                reader = follow_call(analysis, reader);
            if (!ptx_only_computes(reader) && is_live(analysis, reader))
                LIST_ADD(&analysis->sinks, reader);
        }
    }
    return true;
}

static bool is_derived(const Analysis *analysis, const PtxOperand *operand)
{
    if (operand->kind == PTX_OPERAND_LIST)
        operand = operand->elements;
    return operand->kind == PTX_OPERAND_REGISTER &&
           analysis->derived[operand->index] == analysis->stamp;
}

static const PtxOperand *argument_of(const Analysis *analysis, const PtxInstruction *call,
                                     unsigned nth)
{
    for (const PtxInstruction *at = call;
         at-- > analysis->instructions && call - at <= MOST_CALL_SETUP;)
        if (argument_accessed(at, PTX_ST) == call->operands[2].elements[nth].variable)
            return &at->operands[1];
    return NULL;
}

static bool is_seeded(const Analysis *analysis, const PtxInstruction *swap)
{
    bool is_call = swap->opcode == PTX_CALL;
    const PtxOperand *base = is_call ? argument_of(analysis, swap, 0) : swap->operands[1].elements;
    const PtxOperand *guess = is_call ? argument_of(analysis, swap, 1) : &swap->operands[2];
    const PtxOperand *address = ptx_address_operand(analysis->load, 0);
    uint64_t distance = (is_call ? 0 : swap->operands[1].value) - address->value;
    return base && guess && is_derived(analysis, guess) &&
           ptx_same_value(analysis->references, address->elements, base, distance);
}

// Before the swap, the value may only decide whether to try. After it, the same registers hold what
// the swap returned, or a guess that it confirmed.
static bool seeds_swap(Analysis *analysis)
{
    if (!analysis->has_swaps || !derive(analysis))
        return false;
    uint32_t start = position_of(analysis, analysis->load), swap = UINT32_MAX;
    FOR_EACH_ITEM(sink, &analysis->sinks)
        if (is_swap(*sink) && position_of(analysis, *sink) > start && is_seeded(analysis, *sink))
            swap = LESSER(swap, position_of(analysis, *sink));
    FOR_EACH_ITEM(sink, &analysis->sinks)
        if (position_of(analysis, *sink) > start && position_of(analysis, *sink) < swap &&
            ptx_row((*sink)->opcode)->family != PTX_BRANCHES)
            return false;
    return swap != UINT32_MAX;
}

// Whether some path from the load goes past `reader`, which follows it in the same stretch.
static bool can_be_skipped(const Analysis *analysis, const PtxInstruction *reader)
{
    uint32_t first = block_of(analysis, analysis->load), last = block_of(analysis, reader);
    if (last - first > MOST_BLOCKS_BETWEEN)
        return false;
    bool is_reached[MOST_BLOCKS_BETWEEN + 1] = {true};
    for (uint32_t index = first; index < last; index++) {
        const PtxBlock *block = &analysis->flow->blocks[index];
        PtxOpcode ending = analysis->instructions[block->first + block->count - 1].opcode;
        if (is_reached[index - first] && (ending == PTX_RET || ending == PTX_EXIT))
            return true;
        for (uint32_t at = 0; is_reached[index - first] && at < block->successor_count; at++) {
            if (block->successors[at] > last || block->successors[at] <= first)
                return true;
            is_reached[block->successors[at] - first] = true;
        }
    }
    return false;
}

static bool reads(const PtxInstruction *instruction, uint32_t index)
{
    const PtxOperand *leaves[PTX_MOST_LEAVES];
    for (uint32_t at = ptx_leaves(instruction, leaves); at--;)
        if (leaves[at]->kind == PTX_OPERAND_REGISTER && leaves[at]->is_read &&
            leaves[at]->index == index)
            return true;
    return false;
}

// Whether it is a computation whose result is read only by lanes that have been through it: any
// other writer just updates it.
static bool is_only_source(const Analysis *analysis, const PtxInstruction *instruction)
{
    const PtxOperand *result = instruction->operands;
    if (!ptx_only_computes(instruction) || result->kind != PTX_OPERAND_REGISTER)
        return false;
    if (reads(instruction, result->index))
        return is_derived(analysis, result);
    for (const PtxReference *writer = analysis->references[result->index].writers; writer;
         writer = writer->next)
        if (writer->instruction != instruction && !reads(writer->instruction, result->index))
            return false;
    return true;
}

static bool passes_gate(const Analysis *analysis, const PtxInstruction *reader, uint32_t input,
                        PtxCondition *condition)
{
    return ptx_is_gate(analysis->references, analysis->load, reader, input, condition) &&
           analysis->derived[condition->index] != analysis->stamp &&
           (reader->opcode != PTX_SELP || reader->guard != PTX_UNGUARDED ||
            is_derived(analysis, &reader->operands[1]) !=
                is_derived(analysis, &reader->operands[2]));
}

// Whether only some lanes need register `input` at `reader`; if so, `use` says which.
static bool is_conditional(const Analysis *analysis, const PtxInstruction *reader, uint32_t input,
                           PtxUse *use)
{
    *use = (PtxUse){reader};
    use->condition_count = passes_gate(analysis, reader, input, use->conditions);
    return use->condition_count || (can_be_skipped(analysis, reader) &&
                                    !(analysis->looks_far && is_only_source(analysis, reader)));
}

// The one reader of a computation's result, if it comes later in the block with no synchronization
// between.
static const PtxInstruction *sole_reader(const Analysis *analysis, const PtxInstruction *writer)
{
    if (!ptx_only_computes(writer) || writer->operands->kind != PTX_OPERAND_REGISTER)
        return NULL;
    const PtxReference *readers = analysis->references[writer->operands->index].readers;
    const PtxInstruction *reader = readers && !readers->next ? readers->instruction : NULL;
    return reader && reader > writer && block_of(analysis, reader) == block_of(analysis, writer) &&
                   stretch_of(analysis, reader) == stretch_of(analysis, writer)
               ? reader
               : NULL;
}

// Whether the use's conditions are the same at `later` in its block.
static bool conditions_last(const Analysis *analysis, const PtxUse *use,
                            const PtxInstruction *later)
{
    for (unsigned at = 0; at < use->condition_count; at++)
        for (const PtxReference *writer = analysis->references[use->conditions[at].index].writers;
             writer; writer = writer->next)
            if (writer->instruction >= use->instruction && writer->instruction < later)
                return false;
    return true;
}

// The parts of one condition in the source may be spread over a row of gates.
static void narrow(const Analysis *analysis, PtxUse *use)
{
    const PtxInstruction *writer = use->instruction, *reader;
    for (unsigned steps = 0;
         steps < MOST_STEPS_TO_GATE && use->condition_count < PTX_MOST_CONDITIONS &&
         (reader = sole_reader(analysis, writer));
         steps++, writer = reader) {
        PtxCondition condition;
        if (ptx_is_gate(analysis->references, analysis->load, reader, writer->operands->index,
                        &condition) &&
            !ptx_follows_loads_from(analysis->references, condition.index, analysis->load) &&
            conditions_last(analysis, use, reader)) {
            use->conditions[use->condition_count++] = condition;
            use->instruction = reader;
        }
    }
}

static bool has_same_conditions(const PtxUse *one, const PtxUse *other)
{
    bool is_same = one->condition_count == other->condition_count;
    for (unsigned at = 0; is_same && at < one->condition_count; at++)
        is_same = one->conditions[at].index == other->conditions[at].index &&
                  one->conditions[at].negated == other->conditions[at].negated;
    return is_same;
}

// Of several uses in one block for the same lanes, the first is enough.
static bool add_use(Analysis *analysis, PtxUse use)
{
    FOR_EACH_ITEM(old, &analysis->uses) {
        const PtxUse *first = old->instruction < use.instruction ? old : &use;
        if (block_of(analysis, old->instruction) == block_of(analysis, use.instruction) &&
            has_same_conditions(old, &use) &&
            conditions_last(analysis, first, GREATER(old->instruction, use.instruction))) {
            *old = *first;
            return true;
        }
    }
    LIST_ADD(&analysis->uses, use);
    return analysis->uses.count <= PTX_MOST_USES;
}

// A check in a loop costs time in every round. That is worth it only for a load from a fixed place,
// which compilers lift out of a loop even where a condition in it guards the load.
static bool can_wait_for(const Analysis *analysis, const PtxInstruction *reader)
{
    Numbers load = analysis->numbers[index_of(analysis, analysis->load)];
    Numbers use = analysis->numbers[index_of(analysis, reader)];
    return use.position > load.position && use.stretch == load.stretch &&
           (use.loop_edges == load.loop_edges ||
            ptx_may_be_speculated(analysis->references, analysis->load));
}

// What lies past a conditional use is not derived: the lanes that pass the value on are checked
// there. A reader is looked at again for each further input that turns out to be derived.
static bool find_guarded_uses(Analysis *analysis, bool looks_far)
{
    analysis->uses.count = 0;
    analysis->looks_far = looks_far;
    unsigned steps = 0;
    start_deriving(analysis);
    while (analysis->work.count) {
        uint32_t index = analysis->work.items[--analysis->work.count];
        for (const PtxReference *next = analysis->references[index].readers; next;
             next = next->next) {
            const PtxInstruction *reader = next->instruction;
            if (!is_live(analysis, reader))
                continue;
            if (++steps > MOST_STEPS || !can_wait_for(analysis, reader))
                return false;
            PtxUse use;
            if (is_conditional(analysis, reader, index, &use)) {
                narrow(analysis, &use);
                if (!add_use(analysis, use))
                    return false;
            } else if (ptx_only_computes(reader)) {
                follow_results(analysis, reader->operands);
            } else {
                return false;
            }
        }
    }
    return analysis->uses.count > 0;
}

static PtxLoadUse guarded_use(Arena *arena, Analysis *analysis)
{
    if (!find_guarded_uses(analysis, true) && !find_guarded_uses(analysis, false))
        return (PtxLoadUse){PTX_USED};
    size_t count = analysis->uses.count;
    return (PtxLoadUse){PTX_USED_UNDER_GUARD, (uint8_t)count,
                        arena_copy(arena, analysis->uses.items, count * sizeof(PtxUse))};
}

// NULL unless some element is used only under a guard.
static const PtxLoadUse *element_uses(Arena *arena, Analysis *analysis)
{
    const PtxInstruction *load = analysis->load;
    if (load->operands->kind != PTX_OPERAND_LIST || load->operands->count != load->vector ||
        !ptx_may_be_speculated(analysis->references, load))
        return NULL;
    PtxLoadUse *elements = ARENA_ARRAY(arena, PtxLoadUse, load->vector);
    bool has_guard = false;
    for (unsigned at = 0; at < load->vector; at++) {
        analysis->results = &load->operands->elements[at];
        elements[at] = guarded_use(arena, analysis);
        has_guard |= elements[at].usage == PTX_USED_UNDER_GUARD;
    }
    return has_guard ? elements : NULL;
}

static PtxLoadUse load_use(Arena *arena, Analysis *analysis, const PtxInstruction *load)
{
    analysis->load = load;
    analysis->results = load->operands;
    if (!result_matters(analysis, load))
        return (PtxLoadUse){PTX_UNUSED};
    if (load->spaces[0] == PTX_SPACE_PARAM) // it cannot race
        return (PtxLoadUse){PTX_USED};
    if (!is_swap(load) && seeds_swap(analysis))
        return (PtxLoadUse){PTX_SEEDS_SWAP};
    PtxLoadUse whole = guarded_use(arena, analysis);
    whole.elements = element_uses(arena, analysis);
    return whole;
}

PtxLoadUse *ptx_load_uses(Arena *arena, const PtxFlow *flow)
{
    const PtxFunction *function = flow->function;
    Arena scratch = {0};
    Analysis analysis = {.flow = flow,
                         .instructions = function->instructions,
                         .end = function->instructions + function->instruction_count,
                         .references = ptx_references(&scratch, function),
                         .matters = ARENA_ARRAY(&scratch, bool, function->register_count),
                         .numbers = ARENA_ARRAY(&scratch, Numbers, function->instruction_count),
                         .derived = ARENA_ARRAY(&scratch, uint32_t, function->register_count)};
    find_what_matters(&analysis);
    number_instructions(&analysis, &scratch);
    PtxLoadUse *uses = ARENA_ARRAY(arena, PtxLoadUse, function->instruction_count);
    for (uint32_t at = 0; at < function->instruction_count; at++) {
        const PtxInstruction *instruction = &function->instructions[at];
        if (ptx_row(instruction->opcode)->reads_memory && flow->block_of[at] != PTX_UNREACHABLE &&
            ptx_address_operand(instruction, 0) == &instruction->operands[1] &&
            instruction->operands->kind != PTX_OPERAND_ADDRESS)
            uses[at] = load_use(arena, &analysis, instruction);
    }
    LIST_FREE(&analysis.work);
    LIST_FREE(&analysis.sinks);
    LIST_FREE(&analysis.uses);
    arena_release(&scratch);
    return uses;
}
