// Comparison and selection (PTX ISA 9.7.6 and 9.7.7).
#pragma once

#include "cpu/compute/floating.h"

ALWAYS_INLINE bool integers_compare(unsigned outcomes, Number type, uint64_t a, uint64_t b)
{
    if (outcomes == IF_EQUAL || outcomes == IF_DIFFERENT)
        return (extended(type, a) == extended(type, b)) == (outcomes == IF_EQUAL);
    if (outcomes & IF_EQUAL)
        return outcomes & IF_LESS ? !is_less(type, b, a) : !is_less(type, a, b);
    return outcomes & IF_LESS ? is_less(type, a, b) : is_less(type, b, a);
}

// A comparison that holds for NaN is the opposite of one that does not.
ALWAYS_INLINE bool floats_compare(unsigned outcomes, double a, double b)
{
    bool opposite = outcomes & IF_UNORDERED;
    switch ((opposite ? ~outcomes : outcomes) & IF_ORDERED) {
    case IF_LESS:
        return (a < b) != opposite;
    case IF_EQUAL:
        return (a == b) != opposite;
    case IF_GREATER:
        return (a > b) != opposite;
    case IF_AT_MOST:
        return (a <= b) != opposite;
    case IF_AT_LEAST:
        return (a >= b) != opposite;
    case IF_DIFFERENT:
        return ((a < b) | (a > b)) != opposite;
    default:
        return isunordered(a, b) == opposite;
    }
}

ALWAYS_INLINE bool compared(const Form *form, Number type, const Lane *lane)
{
    if (type.class != PTX_FLOAT)
        return integers_compare(form->outcomes, type, lane->a, lane->b);
    if (is_double(type))
        return floats_compare(form->outcomes, f64_of_bits(lane->a), f64_of_bits(lane->b));
    return floats_compare(form->outcomes, single_of(form, type, lane->a),
                          single_of(form, type, lane->b));
}

ALWAYS_INLINE bool combined(const Form *form, bool truth, const Lane *lane)
{
    bool c = lane->c & 1;
    if (form->variant == PTX_MOD_AND)
        return truth && c;
    if (form->variant == PTX_MOD_OR)
        return truth || c;
    return form->variant == PTX_MOD_XOR ? truth != c : truth;
}

ALWAYS_INLINE uint64_t compare_setp(const Form *form, Lane *lane)
{
    bool truth = compared(form, form->type, lane);
    lane->second = combined(form, !truth, lane);
    return combined(form, truth, lane);
}

ALWAYS_INLINE uint64_t compare_set(const Form *form, Lane *lane)
{
    uint32_t one = form->type.class == PTX_FLOAT ? format_one(form->type.format) : UINT32_MAX;
    return combined(form, compared(form, form->source, lane), lane) ? one : 0;
}

ALWAYS_INLINE uint64_t compare_selp(const Form *form, Lane *lane)
{
    (void)form;
    return lane->b ^ ((lane->a ^ lane->b) & lane->c);
}

ALWAYS_INLINE uint64_t compare_slct(const Form *form, Lane *lane)
{
    bool first = form->source.class == PTX_FLOAT ? single_of(form, form->source, lane->c) >= 0
                                                 : (int32_t)lane->c >= 0;
    return either(form->type, first, lane->a, lane->b);
}
