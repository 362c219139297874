// What the rewriter has to know of a function before it changes it: scopes, loops and dominators.
#include <string.h>

#include "gpu/rewrite/rewriter.h"

static const char *skip_past(const char *at, const char *end, const char *mark)
{
    const char *found = memmem(at, (size_t)(end - at), mark, strlen(mark));
    return found ? found + strlen(mark) : end;
}

// Reads the text between two instructions, and returns whether code cannot be moved across it.
static bool read_gap(const char *at, const char *end, int *depth)
{
    bool divides = false;
    while (at < end) {
        char next = *at++;
        if (next == '/' && (*at == '/' || *at == '*'))
            at = skip_past(at + 1, end, *at == '/' ? "\n" : "*/");
        else if (next == '"')
            at = skip_past(at, end, "\"");
        else
            divides |= strchr("{}:;", next) != NULL;
        *depth += (next == '{') - (next == '}');
    }
    return divides;
}

static void find_scopes(Rewriter *rewriter)
{
    const PtxFunction *function = rewriter->function;
    const char *read = ptx_body_text(function).text;
    int depth = 0;
    for (uint32_t at = 0; at < function->instruction_count; at++) {
        const PtxInstruction *instruction = &function->instructions[at];
        // Instructions that the parser implies have the text of their cause, or of a brace.
        bool is_implied = instruction->text < read || instruction->text_length == 1;
        rewriter->steps[at].starts_run = is_implied || read_gap(read, instruction->text, &depth);
        rewriter->steps[at].is_nested = depth > 1;
        if (!is_implied)
            read = instruction->text + instruction->text_length;
    }
}

static uint32_t common_dominator(const uint32_t *dominators, uint32_t one, uint32_t other)
{
    while (one != other) {
        if (one > other)
            one = dominators[one];
        else
            other = dominators[other];
    }
    return one;
}

// Cooper, Harvey and Kennedy's iteration. Every block but the entry has an earlier predecessor.
static void find_dominators(Rewriter *rewriter)
{
    const PtxFlow *flow = rewriter->flow;
    uint32_t *dominators = rewriter->dominators;
    for (bool is_first = true, has_changed = true; has_changed; is_first = false) {
        has_changed = is_first;
        for (uint32_t at = 1; at < flow->block_count; at++) {
            uint32_t best = PTX_UNREACHABLE;
            for (uint32_t nth = 0; nth < flow->blocks[at].predecessor_count; nth++) {
                uint32_t from = flow->blocks[at].predecessors[nth];
                if (from < at || !is_first)
                    best =
                        best == PTX_UNREACHABLE ? from : common_dominator(dominators, best, from);
            }
            has_changed |= dominators[at] != best;
            dominators[at] = best;
        }
    }
}

bool dominates(const Rewriter *rewriter, uint32_t block, uint32_t other)
{
    while (other > block)
        other = rewriter->dominators[other];
    return other == block;
}

static void find_loops(Rewriter *rewriter)
{
    const PtxFlow *flow = rewriter->flow;
    uint32_t earliest = PTX_UNREACHABLE; // that this or a later block goes back to
    for (uint32_t at = flow->block_count; at--;) {
        for (uint32_t nth = 0; nth < flow->blocks[at].successor_count; nth++)
            earliest = LESSER(earliest, flow->blocks[at].successors[nth]);
        rewriter->is_in_loop[at] = earliest <= at;
    }
}

void survey_function(Rewriter *rewriter)
{
    Arena *arena = &rewriter->arena;
    const PtxFunction *function = rewriter->function;
    rewriter->flow = ptx_flow(arena, function);
    rewriter->pointers = ptx_pointers(arena, function);
    rewriter->references = ptx_references(arena, function);
    rewriter->steps = ARENA_ARRAY(arena, Step, function->instruction_count);
    rewriter->dominators = ARENA_ARRAY(arena, uint32_t, rewriter->flow->block_count);
    rewriter->is_in_loop = ARENA_ARRAY(arena, bool, rewriter->flow->block_count);
    for (uint32_t at = 0; at < function->instruction_count; at++)
        rewriter->maps_addresses |= function->instructions[at].opcode == PTX_MAPA;
    find_scopes(rewriter);
    find_dominators(rewriter);
    find_loops(rewriter);
}
