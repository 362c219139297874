// Logic, shifts, and the instructions that count, find and move bits (PTX ISA 9.7.1, 9.7.8, prmt).
#pragma once

#include "cpu/compute/form.h"

ALWAYS_INLINE uint64_t bits_mov(const Form *form, Lane *lane)
{
    (void)form;
    return lane->a;
}

// mov from a list of two, and to one.
ALWAYS_INLINE uint64_t bits_pack(const Form *form, Lane *lane)
{
    unsigned half = form->type.bits / 2;
    return (lane->a & low_bits(half)) | lane->b << half;
}

ALWAYS_INLINE uint64_t bits_unpack(const Form *form, Lane *lane)
{
    unsigned half = form->type.bits / 2;
    lane->second = lane->a >> half;
    return lane->a & low_bits(half);
}

ALWAYS_INLINE uint64_t bits_and(const Form *form, Lane *lane)
{
    (void)form;
    return lane->a & lane->b;
}

ALWAYS_INLINE uint64_t bits_or(const Form *form, Lane *lane)
{
    (void)form;
    return lane->a | lane->b;
}

ALWAYS_INLINE uint64_t bits_xor(const Form *form, Lane *lane)
{
    (void)form;
    return lane->a ^ lane->b;
}

ALWAYS_INLINE uint64_t bits_not(const Form *form, Lane *lane)
{
    return form->type.bits <= 32 ? ~(uint32_t)lane->a : ~lane->a;
}

ALWAYS_INLINE uint64_t bits_cnot(const Form *form, Lane *lane)
{
    return extended(form->type, lane->a) == 0;
}

// The bits of `ones` where `choice` has a one, and those of `zeros` elsewhere.
ALWAYS_INLINE uint32_t merged(uint32_t choice, uint32_t ones, uint32_t zeros)
{
    return zeros ^ ((zeros ^ ones) & choice);
}

// Bit by bit, the entry of `table` at `first` + c.
ALWAYS_INLINE uint32_t look_up(uint32_t table, unsigned first, uint32_t c)
{
    return merged(c, (uint32_t)((int32_t)(table << (30 - first)) >> 31),
                  (uint32_t)((int32_t)(table << (31 - first)) >> 31));
}

ALWAYS_INLINE uint64_t bits_lop3(const Form *form, Lane *lane)
{
    uint32_t b = (uint32_t)lane->b, c = (uint32_t)lane->c, table = (uint32_t)lane->d;
    uint32_t with_a = merged(b, look_up(table, 6, c), look_up(table, 4, c));
    uint32_t without_a = merged(b, look_up(table, 2, c), look_up(table, 0, c));
    uint32_t result = merged((uint32_t)lane->a, with_a, without_a);
    lane->second = form->variant == PTX_MOD_AND ? result && lane->e : result || lane->e;
    return result;
}

// Shifts by any count, at the width of the type's register.
ALWAYS_INLINE uint64_t shifted_left(Number type, uint64_t value, uint32_t count)
{
    if (type.bits <= 32)
        return (uint32_t)value << (count & 31) & -(uint32_t)(count < 32);
    return value << ((uint64_t)count & 63) & -(uint64_t)(count < 64);
}

ALWAYS_INLINE uint64_t shifted_right(Number type, uint64_t value, uint32_t count)
{
    value = extended(type, value);
    if (type.bits <= 32 && is_signed(type))
        return (uint32_t)((int32_t)value >> LESSER(count, 31));
    if (type.bits <= 32)
        return (uint32_t)value >> (count & 31) & -(uint32_t)(count < 32);
    uint64_t sign = is_signed(type) ? -(value >> 63) : 0;
    return ((value ^ sign) >> ((uint64_t)count & 63) & -(uint64_t)(count < 64)) ^ sign;
}

ALWAYS_INLINE uint64_t bits_shl(const Form *form, Lane *lane)
{
    return shifted_left(form->type, lane->a, (uint32_t)lane->b);
}

ALWAYS_INLINE uint64_t bits_shr(const Form *form, Lane *lane)
{
    return shifted_right(form->type, lane->a, (uint32_t)lane->b);
}

// A count or a position, limited as .clamp or .wrap says.
ALWAYS_INLINE uint32_t limited_count(const Form *form, uint64_t count)
{
    return form_has(form, FORM_CLAMP) ? LESSER((uint32_t)count, 32) : (uint32_t)count & 31;
}

ALWAYS_INLINE uint64_t bits_shf(const Form *form, Lane *lane)
{
    uint32_t count = limited_count(form, lane->c);
    uint32_t right = form_has(form, FORM_LEFT) ? 32 - count : count;
    return (uint32_t)shifted_left(form->type, lane->b, 32 - right) |
           (uint32_t)shifted_right(form->type, lane->a, right);
}

ALWAYS_INLINE uint64_t bits_popc(const Form *form, Lane *lane)
{
    return (uint64_t)__builtin_popcountll(extended(form->type, lane->a));
}

// How many bits it takes to write `value`.
ALWAYS_INLINE unsigned bit_length(uint64_t value)
{
    return 64 - (value ? (unsigned)__builtin_clzll(value) : 64);
}

ALWAYS_INLINE uint64_t bits_clz(const Form *form, Lane *lane)
{
    return form->type.bits - bit_length(extended(form->type, lane->a));
}

ALWAYS_INLINE uint64_t bits_bfind(const Form *form, Lane *lane)
{
    uint64_t value = extended(form->type, lane->a);
    unsigned length = bit_length(is_less(form->type, value, 0) ? ~value : value);
    return form_has(form, FORM_SHIFTAMT) && length ? form->type.bits - length : length - 1;
}

ALWAYS_INLINE uint32_t reversed(uint32_t word)
{
    word = merged(0x55555555, word >> 1, word << 1);
    word = merged(0x33333333, word >> 2, word << 2);
    return __builtin_bswap32(merged(0x0f0f0f0f, word >> 4, word << 4));
}

ALWAYS_INLINE uint64_t bits_brev(const Form *form, Lane *lane)
{
    uint64_t low = reversed((uint32_t)lane->a);
    return form->type.bits == 32 ? low : low << 32 | reversed((uint32_t)(lane->a >> 32));
}

ALWAYS_INLINE uint64_t bits_fns(const Form *form, Lane *lane)
{
    (void)form;
    uint32_t mask = (uint32_t)lane->a, position = (uint32_t)lane->b;
    int32_t offset = (int32_t)lane->c;
    if (offset == 0)
        return position < 32 && mask >> position & 1 ? position : UINT32_MAX;
    for (int32_t step = offset > 0 ? 1 : -1; position < 32; position += (uint32_t)step) {
        offset -= mask >> position & 1 ? step : 0;
        if (offset == 0)
            return position;
    }
    return UINT32_MAX;
}

// The low `length` bits of `value`, extended as `type` says; all of them if there are no more.
ALWAYS_INLINE uint64_t low_field(Number type, uint64_t value, uint32_t length)
{
    uint32_t unused = type.bits - LESSER(length, type.bits);
    return shifted_right(type, shifted_left(type, value, unused), unused);
}

// A start or a length for bfe and bfi. PTX restricts it to a byte, but only the 32-bit forms cut
// it.
ALWAYS_INLINE uint32_t field_count(const Form *form, uint64_t count)
{
    return form->type.bits == 64 ? (uint32_t)count : (uint32_t)count & 0xff;
}

ALWAYS_INLINE uint64_t bits_bfe(const Form *form, Lane *lane)
{
    uint64_t from_start = shifted_right(form->type, lane->a, field_count(form, lane->b));
    return low_field(form->type, from_start, field_count(form, lane->c));
}

ALWAYS_INLINE uint64_t field_mask(Number type, uint32_t start, uint32_t length)
{
    return shifted_left(type, ~shifted_left(type, UINT64_MAX, length), start);
}

ALWAYS_INLINE uint64_t bits_bfi(const Form *form, Lane *lane)
{
    uint32_t start = field_count(form, lane->c);
    uint64_t mask = field_mask(form->type, start, field_count(form, lane->d));
    return (shifted_left(form->type, lane->a, start) & mask) | (lane->b & ~mask);
}

ALWAYS_INLINE uint64_t bits_szext(const Form *form, Lane *lane)
{
    return low_field(form->type, lane->a, limited_count(form, lane->b));
}

ALWAYS_INLINE uint64_t bits_bmsk(const Form *form, Lane *lane)
{
    return field_mask(form->type, limited_count(form, lane->a), limited_count(form, lane->b));
}

// Each mode of prmt stands for four selectors of the generic form, chosen by two bits of c.
ALWAYS_INLINE uint32_t permutation(const Form *form, uint32_t c)
{
    uint64_t choices = form->variant == PTX_MOD_F4E   ? UINT64_C(0x6543543243213210)
                       : form->variant == PTX_MOD_B4E ? UINT64_C(0x0123701267015670)
                       : form->variant == PTX_MOD_RC8 ? UINT64_C(0x3333222211110000)
                       : form->variant == PTX_MOD_ECL ? UINT64_C(0x3333322232113210)
                       : form->variant == PTX_MOD_ECR ? UINT64_C(0x3210221011100000)
                                                      : UINT64_C(0x3232101032321010);
    return form_has(form, FORM_PERMUTES) ? (uint32_t)(choices >> (16 * (c & 3))) : c;
}

ALWAYS_INLINE uint32_t selected_byte(const Lane *lane, uint32_t selector)
{
    uint32_t word = merged(-(selector >> 2 & 1), (uint32_t)lane->b, (uint32_t)lane->a);
    int32_t top = (int32_t)(word << (~selector & 3) * 8);
    return (uint32_t)(top >> (selector & 8)) >> 24;
}

ALWAYS_INLINE uint64_t bits_prmt(const Form *form, Lane *lane)
{
    uint32_t selectors = permutation(form, (uint32_t)lane->c);
    return selected_byte(lane, selectors) | selected_byte(lane, selectors >> 4) << 8 |
           selected_byte(lane, selectors >> 8) << 16 | selected_byte(lane, selectors >> 12) << 24;
}
