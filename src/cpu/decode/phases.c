// Finds the shared arrays that cannot race between one block barrier and the next: those that are
// only read there, or only updated atomically. Most shared loads are of this kind.
#include <string.h>

#include "cpu/decode/decoder.h"

#define EVERY_ARRAY UINT32_MAX

// Sets of arrays.
typedef struct {
    uint32_t written, plain;
} Effects;

typedef struct {
    Effects *effects; // by instruction
    const Code *code;
    uint32_t *visit_of; // by block: the last search that reached it
    LIST(uint32_t) pending;
} Search;

static uint32_t bit_of(const PtxKernel *kernel, const PtxVariable *variable)
{
    for (uint32_t at = 0; at < kernel->shared_count; at++)
        if (kernel->shared[at].variable == variable)
            return shared_array_bit(variable, shared_array_number(kernel, at));
    return 0;
}

static uint32_t arrays_reached(const Program *program, const Code *code,
                               const PtxInstruction *instruction)
{
    PtxSpace space = instruction->spaces[0];
    bool is_shared = space == PTX_SPACE_SHARED || space == PTX_SPACE_SHARED_CLUSTER;
    const PtxOperand *address = ptx_address_operand(instruction, 0);
    if (!address || (!is_shared && space != PTX_SPACE_GENERIC))
        return 0;
    PtxPointer pointer = ptx_operand_pointer(code->pointers, address);
    uint32_t arrays = pointer.count ? 0 : EVERY_ARRAY;
    for (const PtxOrigin *origin = pointer.origins; origin < pointer.origins + pointer.count;
         origin++) {
        if (origin->kind == PTX_ORIGIN_VARIABLE)
            arrays |= bit_of(program->kernel, origin->variable);
        else if (is_shared || origin->kind != PTX_ORIGIN_PARAMETER || !code->function->is_kernel)
            return EVERY_ARRAY;
    }
    return arrays;
}

static Effects effects_of(const Program *program, const Code *code,
                          const PtxInstruction *instruction)
{
    const PtxRow *row = ptx_row(instruction->opcode);
    uint32_t arrays =
        row->reads_memory || row->writes_memory ? arrays_reached(program, code, instruction) : 0;
    bool is_atomic = instruction->opcode == PTX_ATOM || instruction->opcode == PTX_RED;
    return (Effects){.written = row->writes_memory ? arrays : 0, .plain = is_atomic ? 0 : arrays};
}

static void include(Effects *all, Effects more)
{
    all->written |= more.written;
    all->plain |= more.plain;
}

static bool is_barrier(const PtxInstruction *instruction)
{
    return instruction->opcode == PTX_BAR || instruction->opcode == PTX_BARRIER;
}

static bool stops_everyone(const PtxInstruction *instruction)
{
    return is_barrier(instruction) && instruction->guard == PTX_UNGUARDED &&
           instruction->operand_count == (ptx_has(instruction, PTX_MOD_RED) ? 3 : 1);
}

// What threads can do from instruction `start` until they all meet again.
static Phase phase_from(Search *search, uint32_t start)
{
    const PtxFlow *flow = search->code->flow;
    Effects all = {0};
    LIST_ADD(&search->pending, start);
    while (search->pending.count) {
        uint32_t at = search->pending.items[--search->pending.count];
        const PtxBlock *block = &flow->blocks[flow->block_of[at]];
        for (;
             at < block->first + block->count && !stops_everyone(&flow->function->instructions[at]);
             at++)
            include(&all, search->effects[at]);
        for (uint32_t way = 0; at == block->first + block->count && way < block->successor_count;
             way++) {
            uint32_t next = block->successors[way];
            if (search->visit_of[next] != start + 1)
                LIST_ADD(&search->pending, flow->blocks[next].first);
            search->visit_of[next] = start + 1;
        }
    }
    return (Phase){.reads = all.written, .atomics = all.plain};
}

// All that the kernel's callees do, or false if they have barriers of their own.
static bool survey_callees(const Program *program, Effects *all)
{
    for (const Code *code = program->codes + 1;
         code < program->codes + program->kernel->function_count; code++) {
        for (uint32_t at = 0; code->flow && at < code->function->instruction_count; at++) {
            if (is_barrier(&code->function->instructions[at]))
                return false;
            include(all, effects_of(program, code, &code->function->instructions[at]));
        }
    }
    return true;
}

// A barrier that this leaves alone has the phase in which everything is checked.
void survey_phases(Program *program)
{
    enum { MOST_STEPS = 50 * 1000 * 1000 };
    const Code *code = &program->codes[0];
    const PtxFunction *kernel = code->function;
    Effects callees = {0};
    program->first_phase = EVERY_ACCESS;
    if (!program->kernel->shared_count || program->has_asynchronous_operations ||
        !survey_callees(program, &callees))
        return;
    Search search = {.code = code,
                     .effects = NEW_ARRAY(Effects, kernel->instruction_count),
                     .visit_of = NEW_ARRAY(uint32_t, code->flow->block_count)};
    for (uint32_t at = 0; at < kernel->instruction_count; at++)
        search.effects[at] = kernel->instructions[at].opcode == PTX_CALL
                                 ? callees
                                 : effects_of(program, code, &kernel->instructions[at]);
    program->first_phase = phase_from(&search, 0);
    uint64_t steps = 0;
    for (const Op *op = code->ops; op < code->ops + code->op_count && steps < MOST_STEPS; op++) {
        if (op->detail->instruction && is_barrier(op->detail->instruction)) {
            ((OpInfo *)op->detail)->phase = phase_from(&search, info_of(op)->instruction + 1);
            steps += kernel->instruction_count;
        }
    }
    free(search.effects);
    free(search.visit_of);
    LIST_FREE(&search.pending);
}
