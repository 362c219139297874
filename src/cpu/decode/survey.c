// Reads a kernel's instructions for what it cannot do, so that the checks can skip work.
#include "cpu/decode/decoder.h"
#include "cpu/memory/declaration.h"
#include "ptx/phase.h"

static void survey_order(Program *program, const PtxInstruction *instruction)
{
    PtxOpcode opcode = instruction->opcode;
    const PtxRow *row = ptx_row(opcode);
    bool is_fence =
        (opcode == PTX_FENCE || opcode == PTX_MEMBAR) && !ptx_has(instruction, PTX_MOD_PROXY);
    if (is_fence || (ptx_is_strong(instruction) && ptx_acquires_or_releases(instruction))) {
        program->synchronizes = true;
        program->has_narrow_scopes |= scope_of(instruction, SCOPE_DEVICE) != SCOPE_DEVICE;
    }
    program->has_strong_writes |= ptx_is_strong(instruction) && row->writes_memory;
    if (opcode == PTX_ATOM && ptx_has(instruction, PTX_MOD_CAS))
        program->swap_sizes |= ptx_type(instruction->types[0])->bits / 8U;
    program->has_partial_barriers |=
        ptx_is_barrier(instruction) && !ptx_is_block_barrier(instruction);
    bool is_immediate = opcode == PTX_LD || opcode == PTX_LDU || opcode == PTX_ST ||
                        opcode == PTX_ATOM || opcode == PTX_RED || opcode == PTX_LDMATRIX ||
                        opcode == PTX_STMATRIX || opcode == PTX_WMMA_LOAD ||
                        opcode == PTX_WMMA_STORE || row->family == PTX_SAMPLES;
    bool counts_groups = opcode == PTX_CP_ASYNC_COMMIT_GROUP || opcode == PTX_CP_ASYNC_WAIT_GROUP ||
                         opcode == PTX_CP_ASYNC_WAIT_ALL ||
                         opcode == PTX_CP_ASYNC_BULK_COMMIT_GROUP ||
                         opcode == PTX_CP_ASYNC_BULK_WAIT_GROUP;
    program->has_asynchronous_operations |=
        ((row->reads_memory || row->writes_memory) && !is_immediate) || counts_groups;
}

static void add_written_base(Program *program, WrittenBase base)
{
    FOR_EACH_ITEM(known, &program->written)
        if (known->variable == base.variable && known->offset == base.offset)
            return;
    LIST_ADD(&program->written, base);
}

static void survey_write(Program *program, const Code *code, const PtxInstruction *instruction)
{
    PtxSpace space = instruction->spaces[0];
    if (!ptx_row(instruction->opcode)->writes_memory ||
        ptx_row(instruction->opcode)->family == PTX_ORDERS ||
        (space != PTX_SPACE_GENERIC && space != PTX_SPACE_GLOBAL))
        return;
    const PtxOperand *address = ptx_address_operand(instruction, 0);
    PtxPointer pointer = ptx_operand_pointer(code->pointers, address);
    // Surfaces and tensor maps name their memory through a handle.
    program->writes_anywhere |= !pointer.count || address->count > 1;
    for (const PtxOrigin *origin = pointer.origins; origin < pointer.origins + pointer.count;
         origin++) {
        if (origin->kind == PTX_ORIGIN_VARIABLE && origin->variable->space != PTX_SPACE_GLOBAL)
            continue;
        if (origin->kind == PTX_ORIGIN_VARIABLE ||
            (origin->kind == PTX_ORIGIN_PARAMETER && code->function->is_kernel))
            add_written_base(program, (WrittenBase){origin->variable, origin->offset});
        else
            program->writes_anywhere = true;
    }
}

void survey_program(Program *program)
{
    const PtxKernel *kernel = program->kernel;
    unsigned dynamic_arrays = 0, declarations = 0;
    for (uint32_t at = 0; at < kernel->shared_count; at++)
        dynamic_arrays += kernel->shared[at].variable->is_dynamic;
    program->has_dynamic_shared = dynamic_arrays > 0;
    program->has_rival_views = dynamic_arrays > 1;
    for (const Code *code = program->codes; code < program->codes + kernel->function_count;
         code++) {
        for (uint32_t at = 0; code->flow && at < code->function->instruction_count; at++) {
            survey_order(program, &code->function->instructions[at]);
            survey_write(program, code, &code->function->instructions[at]);
            program->may_wait |= is_poll(code, &code->function->instructions[at]);
            declarations +=
                declaration_bound(&code->function->instructions[at], &(int64_t){0}) != NULL;
        }
    }
    program->has_rival_views |= declarations > 1;
}
