// Finds the shared arrays that cannot race between one block barrier and the next: those that are
// only read there, or only updated atomically. Most shared loads are of this kind.
#include <string.h>

#include "cpu/decode/decoder.h"
#include "ptx/phase.h"

#define EVERY_ARRAY UINT32_MAX

// Sets of arrays.
typedef struct {
    uint32_t written, plain;
} Effects;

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
    bool is_shared = ptx_is_shared(space);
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

static Phase phase_from(PtxPhases *phases, const Effects *effects, uint32_t start)
{
    Effects all = {0};
    ptx_find_phase(phases, start);
    for (uint32_t at = 0; at < phases->count; at++)
        include(&all, effects[phases->instructions[at]]);
    return (Phase){.reads = all.written, .atomics = all.plain};
}

// All that the kernel's callees do, or false if they have barriers of their own.
static bool survey_callees(const Program *program, Effects *all)
{
    for (const Code *code = program->codes + 1;
         code < program->codes + program->kernel->function_count; code++) {
        for (uint32_t at = 0; code->flow && at < code->function->instruction_count; at++) {
            if (ptx_is_barrier(&code->function->instructions[at]))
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
    Arena arena = {0};
    PtxPhases phases = ptx_phases(&arena, code->flow);
    Effects *effects = ARENA_ARRAY(&arena, Effects, kernel->instruction_count);
    for (uint32_t at = 0; at < kernel->instruction_count; at++)
        effects[at] = kernel->instructions[at].opcode == PTX_CALL
                          ? callees
                          : effects_of(program, code, &kernel->instructions[at]);
    program->first_phase = phase_from(&phases, effects, 0);
    uint64_t steps = 0;
    for (const Op *op = code->ops; op < code->ops + code->op_count && steps < MOST_STEPS; op++) {
        if (op->detail->instruction && ptx_is_barrier(op->detail->instruction)) {
            ((OpInfo *)op->detail)->phase =
                phase_from(&phases, effects, info_of(op)->instruction + 1);
            steps += kernel->instruction_count;
        }
    }
    arena_release(&arena);
}
