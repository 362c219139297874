// Keeps the values that a pointer went through, so that a report can tell its history. A load or a
// mask on the way copies its input to %wsin and its results to %wsout, which only a failed check
// reads.
#include <stddef.h>

#include "gpu/rewrite/rewriter.h"

enum { MOST_CLUES = 8, MOST_ELEMENTS = 4 };

typedef struct {
    Rewriter *rewriter;
    Clue clues[MOST_CLUES];
    unsigned count, words;
} Search;

bool is_pointer_argument(const Rewriter *rewriter, const PtxOrigin *origin)
{
    const PtxVariable *parameter = origin->variable;
    return rewriter->function->is_kernel && origin->offset + sizeof(uint64_t) <= parameter->size &&
           (origin->offset | parameter->alignment) % sizeof(uint64_t) == 0;
}

// The address that a load read from, or the pointer that was changed. NULL if the step is not worth
// keeping: local memory and parameters only carry pointers about.
static const PtxOperand *input_of(const Rewriter *rewriter, const PtxInstruction *instruction)
{
    const PtxOperand *result = instruction->operands;
    if (instruction->opcode == PTX_LD) {
        PtxSpace space = instruction->spaces[0];
        const PtxVariable *base =
            ptx_operand_pointer(rewriter->pointers, result + 1).origins[0].variable;
        bool is_carried = space == PTX_SPACE_LOCAL || space == PTX_SPACE_PARAM ||
                          (base && base->space == PTX_SPACE_LOCAL);
        return !is_carried && ptx_type(instruction->types[0])->bits == 64 &&
                       result->count <= MOST_ELEMENTS
                   ? ptx_address_operand(instruction, 0)
                   : NULL;
    }
    if (ptx_row(instruction->opcode)->reads_memory || result->kind != PTX_OPERAND_REGISTER)
        return NULL;
    for (const PtxOperand *operand = result + 1; operand < result + instruction->operand_count;
         operand++)
        if (register_bits(rewriter, operand) == 64 && rewriter->pointers[operand->index].count)
            return operand;
    return NULL;
}

static void keep(Rewriter *rewriter, const PtxInstruction *instruction)
{
    Step *step = step_of(rewriter, instruction);
    if (step->kept)
        return;
    step->kept = (int)++rewriter->kept_count;
    const PtxOperand *input = input_of(rewriter, instruction), *results[PTX_MOST_LEAVES];
    const char *guard = name_guard(rewriter, instruction);
    bool is_load = input->kind == PTX_OPERAND_ADDRESS;
    emit(&rewriter->prologue, ".reg .b64 %%wsin%d; mov.b64 %%wsin%d, 0;", step->kept, step->kept);
    emit_widened(rewriter, &step->instead, "%wsd0", is_load ? input->elements : input);
    emit(&step->instead, "%sadd.s64 %%wsin%d, %%wsd0, %" PRId64 ";", guard, step->kept,
         is_load ? (int64_t)input->value : 0);
    emit(&step->instead, "%.*s", (int)instruction->text_length, instruction->text);
    for (uint32_t at = 0, count = ptx_operand_leaves(instruction->operands, results); at < count;
         at++) {
        const char *name = arena_format(&rewriter->arena, "%%wsout%d_%u", step->kept, at);
        emit(&rewriter->prologue, ".reg .b64 %s; mov.b64 %s, 0;", name, name);
        if (results[at]->kind != PTX_OPERAND_REGISTER)
            continue;
        emit_widened(rewriter, &step->instead, "%wsd0", results[at]);
        emit(&step->instead, "%smov.b64 %s, %%wsd0;", guard, name);
    }
}

static bool is_on_the_way(const Search *search, int clue, const PtxInstruction *instruction)
{
    for (; clue != NO_CLUE; clue = search->clues[clue].parent)
        if (search->clues[clue].instruction == instruction)
            return true;
    return false;
}

static void add_clue(Search *search, const PtxOrigin *origin, int parent)
{
    Clue clue = {.parent = parent,
                 .word = search->words,
                 .variable = origin->variable,
                 .offset = origin->offset};
    unsigned words = 0;
    if (origin->kind == PTX_ORIGIN_VARIABLE) {
        clue.kind = CLUE_VARIABLE;
    } else if (origin->kind == PTX_ORIGIN_PARAMETER) {
        if (!is_pointer_argument(search->rewriter, origin))
            return;
        clue.kind = CLUE_ARGUMENT;
        words = 1;
    } else {
        if (origin->kind == PTX_ORIGIN_UNKNOWN ||
            !input_of(search->rewriter, origin->instruction) ||
            is_on_the_way(search, parent, origin->instruction))
            return;
        clue.kind = origin->kind == PTX_ORIGIN_LOAD ? CLUE_LOAD : CLUE_CHANGE;
        clue.instruction = origin->instruction;
        words = 2;
    }
    if (search->count == MOST_CLUES || search->words + words > TRAIL_WORDS)
        return;
    if (clue.instruction)
        keep(search->rewriter, clue.instruction);
    search->words += words;
    search->clues[search->count++] = clue;
}

static void add_origins(Search *search, const PtxOperand *operand, int parent)
{
    PtxPointer pointer = ptx_operand_pointer(search->rewriter->pointers, operand);
    for (unsigned at = 0; at < pointer.count; at++)
        add_clue(search, &pointer.origins[at], parent);
}

void find_clues(Rewriter *rewriter, const Reach *reach, Probe *probe)
{
    Search search = {rewriter};
    add_origins(&search, reach->address, NO_CLUE);
    for (unsigned at = 0; at < search.count; at++)
        if (search.clues[at].instruction)
            add_origins(&search, input_of(rewriter, search.clues[at].instruction), (int)at);
    probe->clues = arena_copy(&rewriter->result->arena, search.clues, search.count * sizeof(Clue));
    probe->clue_count = search.count;
}

void emit_trail(Rewriter *rewriter, Text *text, const Probe *probe)
{
    for (const Clue *clue = probe->clues; clue < probe->clues + probe->clue_count; clue++) {
        size_t offset = offsetof(Trail, words) + clue->word * sizeof(uint64_t);
        if (clue->kind == CLUE_ARGUMENT) {
            emit(text, "ld.param.u64 %%wsd1, [%s+%u];", clue->variable->name, clue->offset);
            emit(text, "st.local.u64 [__warpsan_trail+%zu], %%wsd1;", offset);
        } else if (clue->instruction) {
            int kept = step_of(rewriter, clue->instruction)->kept;
            emit(text, "st.local.u64 [__warpsan_trail+%zu], %%wsout%d_%zu;", offset, kept,
                 clue->offset / sizeof(uint64_t));
            emit(text, "st.local.u64 [__warpsan_trail+%zu], %%wsin%d;", offset + sizeof(uint64_t),
                 kept);
        }
    }
}
