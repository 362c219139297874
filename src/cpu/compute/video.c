// The video instructions: pick parts of the operands, operate, saturate, then merge or accumulate.
#include "cpu/compute/video.h"

#include "cpu/compute/compare.h"

enum { RESULT, FIRST, SECOND, THIRD };

// vset writes no type for its result, which is unsigned.
static Number operand_type(const Form *form, unsigned operand)
{
    Number written[] = {U32, form->type, form->source, form->other};
    return written[operand + !form_has(form, FORM_COMPARES)];
}

static const PtxOperand *operand_of(const Form *form, unsigned operand)
{
    return &form->instruction->operands[operand];
}

static int64_t operate(const Form *form, int64_t a, int64_t b)
{
    unsigned count = (unsigned)(form_has(form, FORM_CLAMP) ? LESSER((uint32_t)b, 32) : b & 31);
    switch (form->instruction->opcode) {
    case PTX_VADD:
    case PTX_VADD2:
    case PTX_VADD4:
        return a + b;
    case PTX_VSUB:
    case PTX_VSUB2:
    case PTX_VSUB4:
        return a - b;
    case PTX_VABSDIFF:
    case PTX_VABSDIFF2:
    case PTX_VABSDIFF4:
        return a < b ? b - a : a - b;
    case PTX_VMIN:
    case PTX_VMIN2:
    case PTX_VMIN4:
        return LESSER(a, b);
    case PTX_VMAX:
    case PTX_VMAX2:
    case PTX_VMAX4:
        return GREATER(a, b);
    case PTX_VAVRG2:
    case PTX_VAVRG4:
        return (a + b + (a + b >= 0)) >> 1;
    case PTX_VSHL:
        return (int64_t)((uint64_t)a << count);
    case PTX_VSHR:
        return a >> count;
    default:
        return integers_compare(form->outcomes, (Number)S64, (uint64_t)a, (uint64_t)b);
    }
}

// The bits that a scalar instruction's selector names: .b0 to .b3, .h0, .h1, or all.
typedef struct {
    Number type;
    unsigned start;
} Part;

static Part part_of(const Form *form, unsigned operand)
{
    const PtxOperand *source = operand_of(form, operand);
    Part part = {operand_type(form, operand)};
    if (source->selector) {
        part.type.bits = (char)source->selector == 'b' ? 8 : 16;
        part.start = part.type.bits * (unsigned)(source->selector >> 8 & 3) % 32;
    }
    return part;
}

static int64_t scalar_input(const Form *form, unsigned operand, uint64_t word)
{
    Part part = part_of(form, operand);
    return (int64_t)extended(part.type, word >> part.start);
}

static uint64_t with_field(uint64_t word, unsigned start, unsigned bits, int64_t value)
{
    return word ^ ((word ^ (uint64_t)value << start) & low_bits(bits) << start);
}

uint64_t video_scalar(const Form *form, Lane *lane)
{
    Part part = part_of(form, RESULT);
    int64_t value =
        operate(form, scalar_input(form, FIRST, lane->a), scalar_input(form, SECOND, lane->b));
    if (form_has(form, FORM_SAT))
        value = (int64_t)saturated(part.type, value);
    int64_t c = (int64_t)extended(operand_type(form, RESULT), lane->c);
    switch (form->variant) {
    case PTX_MOD_ADD:
        return (uint64_t)value + (uint64_t)c;
    case PTX_MOD_MIN:
        return (uint64_t)LESSER(value, c);
    case PTX_MOD_MAX:
        return (uint64_t)GREATER(value, c);
    default:
        return with_field(lane->c, part.start, part.type.bits, value);
    }
}

uint64_t video_vmad(const Form *form, Lane *lane)
{
    bool negates_product =
        operand_of(form, FIRST)->is_negated != operand_of(form, SECOND)->is_negated;
    bool negates_c = operand_of(form, THIRD)->is_negated;
    bool has_sign =
        is_signed(form->source) || is_signed(form->other) || negates_product || negates_c;
    Number type = has_sign ? (Number)S32 : (Number)U32;
    __int128 product =
        (__int128)scalar_input(form, FIRST, lane->a) * scalar_input(form, SECOND, lane->b);
    int64_t c = (int64_t)extended(type, lane->c);
    __int128 sum = (negates_product ? -product : product) + (negates_c ? -c : c) +
                   form_has(form, FORM_PLUS_ONE);
    sum >>= form->variant == PTX_MOD_SHR7 ? 7 : form->variant == PTX_MOD_SHR15 ? 15 : 0;
    if (!form_has(form, FORM_SAT))
        return (uint64_t)sum;
    return saturated(type, (int64_t)GREATER(LESSER(sum, INT64_MAX), INT64_MIN));
}

// The digit at `position`, from 0, of a selector such as "b3210", or -1.
static int selector_digit(const Form *form, unsigned operand, unsigned position)
{
    unsigned character = (uint64_t)operand_of(form, operand)->selector >> 8 * (position + 1) & 0xff;
    return character ? (int)(character & 7) : -1;
}

// Element `index` of an input, which its selector may take from either register.
static int64_t element(const Form *form, const Lane *lane, unsigned operand, unsigned bits,
                       unsigned index)
{
    unsigned count = 32 / bits;
    int digit = selector_digit(form, operand, count - 1 - index);
    unsigned chosen = digit >= 0 ? (unsigned)digit : index + (operand == SECOND ? count : 0);
    uint64_t both = lane->b << 32 | (uint32_t)lane->a;
    Number type = {operand_type(form, operand).class, (uint8_t)bits};
    return (int64_t)extended(type, both >> chosen * bits % 64);
}

static bool is_in_mask(const Form *form, unsigned index)
{
    for (unsigned position = 0; position < 4; position++)
        if (selector_digit(form, RESULT, position) == (int)index)
            return true;
    return !operand_of(form, RESULT)->selector;
}

static uint64_t on_elements(const Form *form, const Lane *lane, unsigned bits)
{
    Number type = {operand_type(form, RESULT).class, (uint8_t)bits};
    uint64_t result = lane->c;
    for (unsigned index = 0; index < 32 / bits; index++) {
        if (!is_in_mask(form, index))
            continue;
        int64_t value = operate(form, element(form, lane, FIRST, bits, index),
                                element(form, lane, SECOND, bits, index));
        if (form_has(form, FORM_SAT))
            value = (int64_t)saturated(type, value);
        result = form_has(form, FORM_SECONDARY) ? result + (uint64_t)value
                                                : with_field(result, index * bits, bits, value);
    }
    return result;
}

uint64_t video_halves(const Form *form, Lane *lane)
{
    return on_elements(form, lane, 16);
}

uint64_t video_bytes(const Form *form, Lane *lane)
{
    return on_elements(form, lane, 8);
}
