// Integer arithmetic, with and without carry (PTX ISA 9.7.1 and 9.7.2).
#pragma once

#include "cpu/compute/form.h"

// The sum of a, b and `carry_in`; with .cc it sets the carry flag.
ALWAYS_INLINE uint64_t carrying_sum(const Form *form, Lane *lane, uint64_t a, uint64_t b,
                                    bool carry_in)
{
    uint64_t sum = a + b + carry_in;
    if (form_has(form, FORM_CC))
        lane->carry = ((a & b) | ((a | b) & ~sum)) >> (form->type.bits - 1) & 1;
    return sum;
}

ALWAYS_INLINE uint64_t integer_sum(const Form *form, Lane *lane, uint64_t a, uint64_t b)
{
    if (form_has(form, FORM_SAT))
        return saturated(form->type, (int64_t)(int32_t)a + (int32_t)b);
    return carrying_sum(form, lane, a, b, false);
}

ALWAYS_INLINE uint64_t integer_add(const Form *form, Lane *lane)
{
    return integer_sum(form, lane, lane->a, lane->b);
}

ALWAYS_INLINE uint64_t integer_addc(const Form *form, Lane *lane)
{
    return carrying_sum(form, lane, lane->a, lane->b, lane->carry);
}

// The GPU subtracts by adding the complement, so its flag is set where there was no borrow. That
// shows only where a chain mixes additions and subtractions.
ALWAYS_INLINE uint64_t integer_sub(const Form *form, Lane *lane)
{
    if (form_has(form, FORM_SAT))
        return saturated(form->type, (int64_t)(int32_t)lane->a - (int32_t)lane->b);
    if (form_has(form, FORM_CC))
        return carrying_sum(form, lane, lane->a, ~lane->b, true);
    return lane->a - lane->b;
}

ALWAYS_INLINE uint64_t integer_subc(const Form *form, Lane *lane)
{
    return carrying_sum(form, lane, lane->a, ~lane->b, lane->carry);
}

ALWAYS_INLINE uint64_t integer_mul(const Form *form, Lane *lane)
{
    if (!form_has(form, FORM_HI | FORM_WIDE))
        return lane->a * lane->b;
    uint64_t a = extended(form->type, lane->a), b = extended(form->type, lane->b);
    if (form->type.bits == 64 && is_signed(form->type))
        return (uint64_t)((__int128)(int64_t)a * (int64_t)b >> 64);
    if (form->type.bits == 64)
        return (uint64_t)((unsigned __int128)a * b >> 64);
    uint64_t product = is_signed(form->type) ? (uint64_t)((int64_t)a * (int64_t)b) : a * b;
    return form_has(form, FORM_HI) ? product >> form->type.bits : product;
}

ALWAYS_INLINE uint64_t integer_mad(const Form *form, Lane *lane)
{
    return integer_sum(form, lane, integer_mul(form, lane), lane->c);
}

ALWAYS_INLINE uint64_t integer_madc(const Form *form, Lane *lane)
{
    return carrying_sum(form, lane, integer_mul(form, lane), lane->c, lane->carry);
}

ALWAYS_INLINE uint64_t integer_mul24(const Form *form, Lane *lane)
{
    Number narrow = {form->type.class, 24};
    uint64_t product = extended(narrow, lane->a) * extended(narrow, lane->b);
    return form_has(form, FORM_HI) ? product >> 16 : product;
}

ALWAYS_INLINE uint64_t integer_mad24(const Form *form, Lane *lane)
{
    return integer_sum(form, lane, integer_mul24(form, lane), lane->c);
}

ALWAYS_INLINE uint64_t integer_sad(const Form *form, Lane *lane)
{
    bool less = is_less(form->type, lane->a, lane->b);
    return lane->c + either(form->type, less, lane->b - lane->a, lane->a - lane->b);
}

ALWAYS_INLINE bool is_zero(Number type, uint64_t value)
{
    return extended(type, value) == 0;
}

// For a divisor of zero the result means nothing. Up to 32 bits a quotient of doubles truncates to
// the right integer, and processors divide whole vectors of those.
ALWAYS_INLINE uint64_t quotient(Number type, uint64_t a, uint64_t b)
{
    a = extended(type, a);
    b = extended(type, b);
    if (type.bits <= 32 && !is_signed(type)) {
        uint32_t divisor = GREATER((uint32_t)b, 1);
        return (uint32_t)((double)(uint32_t)a / (double)divisor);
    }
    if (type.bits <= 32) {
        int32_t divisor = (uint32_t)b + 1 <= 1 ? 1 : (int32_t)b;
        uint32_t result = (uint32_t)(int32_t)((double)(int32_t)a / (double)divisor);
        return (int32_t)b == -1 ? -result : result;
    }
    if (!is_signed(type))
        return a / GREATER(b, 1);
    return b + 1 <= 1 ? -a : (uint64_t)((int64_t)a / (int64_t)b);
}

// PTX leaves division by zero to the machine, which answers with all ones.
ALWAYS_INLINE uint64_t integer_div(const Form *form, Lane *lane)
{
    uint64_t result = quotient(form->type, lane->a, lane->b);
    return either(form->type, is_zero(form->type, lane->b), UINT64_MAX, result);
}

ALWAYS_INLINE uint64_t integer_rem(const Form *form, Lane *lane)
{
    uint64_t result = lane->a - quotient(form->type, lane->a, lane->b) * lane->b;
    return either(form->type, is_zero(form->type, lane->b), UINT64_MAX, result);
}

ALWAYS_INLINE uint64_t negated(Number type, uint64_t value)
{
    return type.bits <= 32 ? -(uint32_t)value : -value;
}

ALWAYS_INLINE uint64_t integer_abs(const Form *form, Lane *lane)
{
    return either(form->type, is_less(form->type, lane->a, 0), negated(form->type, lane->a),
                  lane->a);
}

ALWAYS_INLINE uint64_t integer_neg(const Form *form, Lane *lane)
{
    return negated(form->type, lane->a);
}

ALWAYS_INLINE uint64_t integer_extreme(const Form *form, const Lane *lane, bool first)
{
    uint64_t result = either(form->type, first, lane->a, lane->b);
    return form_has(form, FORM_RELU) && is_less(form->type, result, 0) ? 0 : result;
}

ALWAYS_INLINE uint64_t integer_min(const Form *form, Lane *lane)
{
    return integer_extreme(form, lane, is_less(form->type, lane->a, lane->b));
}

ALWAYS_INLINE uint64_t integer_max(const Form *form, Lane *lane)
{
    return integer_extreme(form, lane, is_less(form->type, lane->b, lane->a));
}

// The `index`th field of `bits` bits in `word`, extended as `type` says.
ALWAYS_INLINE uint32_t packed_field(Number type, uint64_t word, unsigned bits, unsigned index)
{
    uint32_t top = (uint32_t)word << (32 - bits - bits * index);
    return is_signed(type) ? (uint32_t)((int32_t)top >> (32 - bits)) : top >> (32 - bits);
}

// The `index`th field of a times the `byte`th byte of b.
ALWAYS_INLINE uint32_t dot_term(const Form *form, const Lane *lane, unsigned bits, unsigned index,
                                unsigned byte)
{
    return packed_field(form->type, lane->a, bits, index) *
           packed_field(form->source, lane->b, 8, byte);
}

ALWAYS_INLINE uint64_t integer_dp4a(const Form *form, Lane *lane)
{
    return (uint32_t)lane->c + dot_term(form, lane, 8, 0, 0) + dot_term(form, lane, 8, 1, 1) +
           dot_term(form, lane, 8, 2, 2) + dot_term(form, lane, 8, 3, 3);
}

ALWAYS_INLINE uint64_t integer_dp2a(const Form *form, Lane *lane)
{
    unsigned byte = form_has(form, FORM_HI) ? 2 : 0;
    return (uint32_t)lane->c + dot_term(form, lane, 16, 0, byte) +
           dot_term(form, lane, 16, 1, byte + 1);
}
