// Which bytes an instruction accesses, and what they are to be held against.
#include "gpu/rewrite/rewriter.h"

enum { BULK_ALIGNMENT = 16, MATRIX_ROW_BYTES = 16, MBARRIER_BYTES = 8 };

static Reach whole(const PtxInstruction *instruction, unsigned nth, uint32_t size)
{
    const PtxRow *row = ptx_row(instruction->opcode);
    return (Reach){.instruction = instruction,
                   .address = ptx_address_operand(instruction, nth),
                   .space = instruction->spaces[nth],
                   .reads = row->reads_memory,
                   .writes = row->writes_memory,
                   .size = size,
                   .alignment = size};
}

static void set_length(Reach *reach, const PtxOperand *length)
{
    if (length->kind == PTX_OPERAND_IMMEDIATE)
        reach->size = (uint32_t)length->value;
    else
        reach->length = length;
}

static unsigned describe_copy(const PtxInstruction *copy, Reach *reaches)
{
    bool is_bulk = copy->opcode != PTX_CP_ASYNC;
    for (unsigned nth = 0; nth < 2; nth++) {
        reaches[nth] = whole(copy, nth, 0);
        set_length(&reaches[nth], &copy->operands[2]);
        reaches[nth].alignment = is_bulk ? BULK_ALIGNMENT : reaches[nth].size;
        reaches[nth].reads = nth;
        reaches[nth].writes = !nth;
    }
    const PtxOperand *source = !is_bulk && copy->operand_count > 3 ? &copy->operands[3] : NULL;
    if (source && source->type == PTX_PRED)
        reaches[1].unless = source;
    else if (source && source->type == PTX_U32)
        set_length(&reaches[1], source);
    return reaches[1].size || reaches[1].length ? 2 : 1;
}

// Returns how many there are. Tensor maps and textures have bounds of their own in the hardware.
static unsigned describe(const PtxInstruction *instruction, Reach reaches[MOST_REACHES])
{
    switch (instruction->opcode) {
    case PTX_LD:
    case PTX_LDU:
    case PTX_ST:
    case PTX_ATOM:
    case PTX_RED:
        *reaches =
            whole(instruction, 0, ptx_type(instruction->types[0])->bits / 8U * instruction->vector);
        return instruction->spaces[0] != PTX_SPACE_PARAM;
    case PTX_CP_ASYNC:
    case PTX_CP_ASYNC_BULK:
    case PTX_CP_REDUCE_ASYNC_BULK:
        return describe_copy(instruction, reaches);
    case PTX_LDMATRIX:
    case PTX_STMATRIX:
        *reaches = whole(instruction, 0, MATRIX_ROW_BYTES);
        if (!ptx_has(instruction, PTX_MOD_X4))
            reaches->lanes = ptx_has(instruction, PTX_MOD_X2) ? 2 * MATRIX_ROWS : MATRIX_ROWS;
        return instruction->m == MATRIX_ROWS;
    case PTX_WMMA_LOAD:
    case PTX_WMMA_STORE:
        *reaches = whole(instruction, 0, 1);
        return 1;
    case PTX_MBARRIER_INIT:
        *reaches = whole(instruction, 0, MBARRIER_BYTES);
        return 1;
    default:
        return 0;
    }
}

// A generic address that came from a shared variable may have been mapped to another block's.
static bool confines(const Rewriter *rewriter, const PtxVariable *variable, PtxSpace space)
{
    if (variable->space == PTX_SPACE_PARAM || variable->is_undefined ||
        (!variable->size && !variable->is_dynamic))
        return false;
    if (space != PTX_SPACE_GENERIC)
        return space == variable->space;
    return variable->space != PTX_SPACE_SHARED || !rewriter->maps_addresses;
}

static int argument_for(Rewriter *rewriter, const PtxOrigin *origin)
{
    const PtxVariable *parameter = origin->variable;
    if (origin->kind != PTX_ORIGIN_PARAMETER || !is_pointer_argument(rewriter, origin))
        return NO_ARGUMENT;
    FOR_EACH_ITEM(known, &rewriter->arguments)
        if (known->parameter == parameter && known->offset == origin->offset)
            return (int)(known - rewriter->arguments.items);
    LIST_ADD(&rewriter->arguments, (Argument){parameter, origin->offset, false, PTX_UNREACHABLE});
    return (int)rewriter->arguments.count - 1;
}

static void choose_judge(Rewriter *rewriter, Reach *reach)
{
    PtxPointer pointer = ptx_operand_pointer(rewriter->pointers, reach->address);
    const PtxOrigin *only = pointer.count == 1 ? pointer.origins : NULL;
    reach->argument = NO_ARGUMENT;
    if (only && only->kind == PTX_ORIGIN_VARIABLE &&
        confines(rewriter, only->variable, reach->space)) {
        reach->judge = JUDGE_BY_VARIABLE;
        reach->variable = only->variable;
    } else if (reach->space == PTX_SPACE_GENERIC || reach->space == PTX_SPACE_GLOBAL) {
        reach->judge = JUDGE_BY_ADDRESS;
        reach->argument = only ? argument_for(rewriter, only) : NO_ARGUMENT;
    } else {
        reach->judge = reach->space == PTX_SPACE_SHARED ? JUDGE_BY_WINDOW : JUDGE_ALIGNMENT;
    }
    if (reach->argument != NO_ARGUMENT)
        rewriter->arguments.items[reach->argument].is_used_in_loop |=
            rewriter->is_in_loop[block_of(rewriter, reach->instruction)];
}

// [variable + offset] needs no thread to judge it.
static bool is_plainly_good(const Reach *reach)
{
    const PtxVariable *variable = reach->variable;
    uint64_t offset = reach->address->value;
    return variable && reach->address->elements->kind == PTX_OPERAND_VARIABLE && reach->size &&
           offset < variable->size && reach->size <= variable->size - offset &&
           (offset | variable->alignment) % reach->alignment == 0;
}

void find_reaches(Rewriter *rewriter, const PtxInstruction *instruction)
{
    Reach reaches[MOST_REACHES];
    Step *step = step_of(rewriter, instruction);
    step->reach_count = describe(instruction, reaches);
    if (!step->reach_count)
        return;
    step->reaches = arena_copy(&rewriter->arena, reaches, step->reach_count * sizeof(Reach));
    for (Reach *reach = step->reaches; reach < step->reaches + step->reach_count; reach++) {
        choose_judge(rewriter, reach);
        reach->is_checked = is_plainly_good(reach);
        Probe probe = {PROBE_ACCESS,  instruction,     reach->space, reach->reads,
                       reach->writes, reach->variable, reach->size};
        find_clues(rewriter, reach, &probe);
        reach->probe = add_probe(rewriter, probe);
    }
}
