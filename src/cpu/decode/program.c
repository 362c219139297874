// Decodes a kernel and everything that it can call.
#include "base/reserve.h"
#include "cpu/decode/decoder.h"
#include "cpu/memory/addresses.h"
#include "cpu/specials.h"
#include "report/channel.h"

void program_free(Program *program)
{
    for (uint32_t at = 0; at < program->kernel->function_count; at++) {
        free(program->codes[at].ops);
        LIST_FREE(&program->codes[at].cleared);
    }
    for (Bank bank = 0; bank < BANK_COUNT; bank++)
        LIST_FREE(&program->banks[bank].fillings);
    LIST_FREE(&program->written);
    free(program->constants);
    map_release(&program->code_map);
    places_release(&program->places);
    arena_release(&program->arena);
    free(program);
}

static void analyze(Program *program)
{
    Arena *arena = &program->arena;
    for (uint32_t at = 0; at < program->kernel->function_count; at++) {
        const PtxFunction *function = program->kernel->functions[at];
        Code *code = &program->codes[at];
        *code = (Code){.function = function, .index = at};
        map_put(&program->code_map, function->index, code);
        if (function->is_defined) {
            code->flow = ptx_flow(arena, function);
            code->pointers = ptx_pointers(arena, function);
            survey_steering(arena, code);
        }
    }
    survey_program(program);
}

static void decode(Program *program)
{
    Decoder decoder = {.program = program};
    program->region_count = 1; // the first is for accesses that have no site of their own
    program->carry = BANK_WARP;
    program->banks[BANK_WARP].size = sizeof(LaneMask);
    for (uint32_t at = 0; at < program->kernel->function_count; at++)
        if (program->codes[at].function->is_defined)
            decode_function(&decoder, &program->codes[at]);
    program->constants = allocate_aligned(program->banks[BANK_CONSTANT].size);
    FOR_EACH_ITEM(constant, &decoder.constant_values)
        slot_fill(program->constants + constant->slot - BANK_CONSTANT, constant->width,
                  constant->value);
    LIST_FREE(&decoder.constant_values);
    LIST_FREE(&decoder.ops);
    map_release(&decoder.constants);
    survey_phases(program);
}

static bool frames_fit(const Program *program)
{
    for (const Code *code = program->codes; code < program->codes + program->kernel->function_count;
         code++) {
        if (code->local_size > LARGEST_FRAME) {
            report_unsupported(
                "`%s` has more than the %d KiB of local memory that a thread may have",
                code->function->name, LARGEST_FRAME >> 10);
            return false;
        }
    }
    return true;
}

// More than decoding takes, since that cannot stop half-way.
static size_t decoding_cost(const PtxKernel *reach)
{
    enum { PER_INSTRUCTION = 1024, PER_OPERAND = 128 };
    const PtxOperand *leaves[PTX_MOST_LEAVES];
    size_t cost = 0;
    for (uint32_t at = 0; at < reach->function_count; at++) {
        const PtxFunction *function = reach->functions[at];
        for (uint32_t next = 0; next < function->instruction_count; next++)
            cost +=
                PER_INSTRUCTION + PER_OPERAND * ptx_leaves(&function->instructions[next], leaves);
    }
    return cost;
}

Program *program_of(PtxFunction *kernel)
{
    if (kernel->engine_state)
        return kernel->engine_state;
    PtxError error;
    const PtxKernel *reach = ptx_kernel(kernel, &error);
    if (!reserve_has_room(reach ? decoding_cost(reach) : 0))
        return NULL;
    if (!reach) {
        report_unsupported("cannot run `%s`: %s", kernel->name, error.message);
        return NULL;
    }
    Program *program = NEW(Program);
    program->kernel = reach;
    program->codes = ARENA_ARRAY(&program->arena, Code, reach->function_count);
    if (!places_init(&program->places, reach)) {
        report_unsupported("cannot run `%s`: it has more than %d instructions", kernel->name,
                           1 << PLACE_BITS);
        program_free(program);
        return NULL;
    }
    analyze(program);
    decode(program);
    if (!frames_fit(program)) {
        program_free(program);
        return NULL;
    }
    kernel->engine_state = program;
    return program;
}
