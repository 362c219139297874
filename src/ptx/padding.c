// NVIDIA's compiler loads 3, 7 or 15 neighboring elements as a vector of one more, even past the
// end of their array. Only the last bytes' lack of a use tells that from the program's own vectors.
// Where it leaves other gaps, it names them in a pragma.
#include "ptx/padding.h"

#include "ptx/references.h"

enum { MOST_STEPS = 4, MOST_READERS = 4, WHOLE = sizeof(uint64_t), LARGEST_LOAD = 32 };

static unsigned used_bytes(const PtxReferences *references, const PtxOperand *result,
                           unsigned steps);

static bool is_integer(PtxType type)
{
    PtxTypeClass class = ptx_type(type)->class;
    return class == PTX_SIGNED || class == PTX_UNSIGNED;
}

static unsigned used_by(const PtxReferences *references, const PtxInstruction *reader,
                        unsigned steps)
{
    const PtxOperand *operands = reader->operands;
    if (reader->opcode == PTX_AND && operands[2].kind == PTX_OPERAND_IMMEDIATE)
        return WHOLE - (unsigned)__builtin_clzll(operands[2].value | 1) / 8;
    if (reader->opcode == PTX_CVT && is_integer(reader->types[1])) {
        bool keeps_bytes = is_integer(reader->types[0]) && !reader->modifier_count;
        unsigned passed_on = keeps_bytes ? used_bytes(references, operands, steps) : WHOLE;
        return LESSER(passed_on, ptx_type(reader->types[1])->bits / 8U);
    }
    if (reader->opcode == PTX_MOV && reader->vector == 1 && operands->kind == PTX_OPERAND_LIST &&
        operands->count == 2) {
        unsigned half = ptx_type(reader->types[0])->bits / 16U;
        unsigned upper = used_bytes(references, &operands->elements[1], steps);
        return half + LESSER(upper, half);
    }
    return WHOLE;
}

// How many of a register's low bytes anything may depend on.
static unsigned used_bytes(const PtxReferences *references, const PtxOperand *result,
                           unsigned steps)
{
    if (result->kind != PTX_OPERAND_REGISTER)
        return result->kind == PTX_OPERAND_SINK ? 0 : WHOLE;
    unsigned most = 0, count = 0;
    for (const PtxReference *reader = references[result->index].readers; reader;
         reader = reader->next) {
        if (!steps || ++count > MOST_READERS)
            return WHOLE;
        unsigned used = used_by(references, reader->instruction, steps - 1);
        most = GREATER(most, used);
    }
    return most;
}

static unsigned element_size(const PtxInstruction *load)
{
    return ptx_type(load->types[0])->bits / 8U;
}

static bool may_be_padded(const PtxInstruction *load)
{
    return load->opcode == PTX_LD && load->vector >= 4 &&
           load->operands->kind == PTX_OPERAND_LIST && load->operands->count == load->vector &&
           !ptx_is_strong(load);
}

static unsigned size_of(const PtxInstruction *load)
{
    return element_size(load) * load->vector;
}

void ptx_find_padding(PtxFunction *function)
{
    Arena arena = {0};
    const PtxReferences *references = NULL;
    for (uint32_t at = 0; at < function->instruction_count; at++) {
        PtxInstruction *load = &function->instructions[at];
        if (!load->unused_bytes && !may_be_padded(load))
            continue;
        unsigned size = size_of(load), end = size;
        if (may_be_padded(load)) {
            references = references ?: ptx_references(&arena, function);
            unsigned used =
                used_bytes(references, &load->operands->elements[load->vector - 1], MOST_STEPS);
            end -= element_size(load) - LESSER(used, element_size(load));
        }
        uint32_t used = size <= LARGEST_LOAD ? ~load->unused_bytes & (uint32_t)low_bits(end) : 0;
        load->unused_bytes = used ? ~used & (uint32_t)low_bits(size) : 0;
        load->padding = used ? (uint8_t)(size - (32 - (unsigned)__builtin_clz(used))) : 0;
    }
    arena_release(&arena);
}

bool ptx_are_unused(const PtxInstruction *load, uint64_t offset, unsigned length)
{
    if (!load->unused_bytes)
        return false;
    unsigned first = (unsigned)(offset % size_of(load));
    uint64_t bytes = low_bits(LESSER(length, size_of(load) - first)) << first;
    return !(bytes & ~(uint64_t)load->unused_bytes);
}
