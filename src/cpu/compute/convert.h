// cvt and cvt.pack (PTX ISA 9.7.9.21 and 9.7.9.22). `type` is the result's, which is extended to 64
// bits. Rounding to .f32 and .f64 is the host's, as in floating.h.
#pragma once

#include "cpu/compute/floating.h"

ALWAYS_INLINE uint64_t integer_from_integer(const Form *form, uint64_t input)
{
    uint64_t value = extended(form->source, input);
    if (!form_has(form, FORM_SAT))
        return extended(form->type, value);
    if (is_signed(form->source))
        return saturated(form->type, (int64_t)value);
    return LESSER(value, largest_of(form->type));
}

// In cvt, .ftz applies to .f32 alone, and the GPU ignores it on the way to .f16.
ALWAYS_INLINE float single_source(const Form *form, uint64_t input)
{
    if (form->source.bits == 32 && form->type.format.exponent_bits != FORMAT_F16.exponent_bits)
        return single_of(form, form->source, input);
    return format_widen(form->source.format, (uint32_t)input);
}

ALWAYS_INLINE float whole_single(Rounding rounding, float value)
{
    return rounding == ROUND_TO_ZERO ? truncf(value)
           : rounding == ROUND_DOWN  ? floorf(value)
           : rounding == ROUND_UP    ? ceilf(value)
                                     : nearbyintf(value);
}

ALWAYS_INLINE double whole_double(Rounding rounding, double value)
{
    return rounding == ROUND_TO_ZERO ? trunc(value)
           : rounding == ROUND_DOWN  ? floor(value)
           : rounding == ROUND_UP    ? ceil(value)
                                     : nearbyint(value);
}

// The lowest power of two that is too large for an integer type.
ALWAYS_INLINE double limit_of(Number type)
{
    return f64_of_bits((uint64_t)(1023 + type.bits - is_signed(type)) << 52);
}

// For results of at most 32 bits. NaN gives zero.
ALWAYS_INLINE uint64_t integer_from_single(Number type, float whole)
{
    float limit = (float)limit_of(type), lowest = (float)smallest_of(type);
    float safe = whole < limit ? whole : 0;
    safe = safe > lowest ? safe : lowest;
    uint32_t value = is_signed(type) ? (uint32_t)(int32_t)safe : (uint32_t)safe;
    return extended(type, whole >= limit ? (uint32_t)largest_of(type) : value);
}

// NaN gives the top bit alone.
ALWAYS_INLINE uint64_t integer_from_double(Number type, double whole)
{
    double limit = limit_of(type), lowest = (double)smallest_of(type);
    double safe = whole > lowest ? whole : lowest;
    if (type.bits <= 32) {
        safe = safe < limit - 1 ? safe : limit - 1;
        safe = isnan(whole) ? (is_signed(type) ? lowest : limit / 2) : safe;
        return is_signed(type) ? (uint64_t)(int32_t)safe : (uint32_t)safe;
    }
    if (isnan(whole))
        return F64_SIGN;
    if (whole >= limit)
        return largest_of(type);
    return is_signed(type) ? (uint64_t)(int64_t)safe : (uint64_t)safe;
}

ALWAYS_INLINE uint64_t integer_from_float(const Form *form, uint64_t input)
{
    if (is_double(form->source))
        return integer_from_double(form->type, whole_double(form->rounding, f64_of_bits(input)));
    float whole = whole_single(form->rounding, single_source(form, input));
    return form->type.bits == 64 ? integer_from_double(form->type, whole)
                                 : integer_from_single(form->type, whole);
}

ALWAYS_INLINE bool is_tf32(Number type)
{
    return type.bits == 32 && type.format.fraction_bits == FORMAT_TF32.fraction_bits;
}

// Whether the result has fewer bits of fraction than .f32.
ALWAYS_INLINE bool is_narrow(Number type)
{
    return type.format.fraction_bits < FORMAT_F32.fraction_bits;
}

// `value` is exact or, for a narrow type, rounded to odd.
ALWAYS_INLINE uint32_t converted_single(const Form *form, float value)
{
    if (!is_narrow(form->type))
        return flushed_result(form, value);
    uint32_t bits = format_narrow(form->type.format, clamped_single(form, value), form->rounding,
                                  form_has(form, FORM_SATFINITE));
    // .rna treats a NaN as it does infinity: it cuts it off, and .satfinite takes one step back.
    if (form->rounding == ROUND_NEAREST_AWAY && isnan(value))
        bits = (bits_of_f32(value) >> 13) - form_has(form, FORM_SATFINITE);
    return is_tf32(form->type) ? bits << 13 : bits;
}

ALWAYS_INLINE uint64_t converted_double(const Form *form, double value)
{
    if (form_has(form, FORM_SAT))
        return bits_of_f64(value > 0 ? LESSER(value, 1) : 0);
    return bits_of_f64(value) | (isnan(value) ? F64_QUIET : 0);
}

// Rounded to odd if it has more bits than a double.
ALWAYS_INLINE double double_of_integer(Number type, uint64_t value)
{
    bool negative = is_less(type, value, 0);
    uint64_t size = negative ? -value : value, low = size >> 53 ? size & 0x7ff : 0;
    double result = (double)((size - low) | (low ? 0x800 : 0));
    return negative ? -result : result;
}

ALWAYS_INLINE uint64_t float_from_integer(const Form *form, uint64_t input)
{
    uint64_t value = extended(form->source, input);
    if (is_narrow(form->type))
        return converted_single(form, f32_rounded_to_odd(double_of_integer(form->source, value)));
    bool fits_word = form->source.bits < 32 || (form->source.bits == 32 && is_signed(form->source));
    bool is_long = form->source.bits == 64;
    uint64_t result;
    if (is_double(form->type))
        result = converted_double(form, fits_word                 ? (double)(int32_t)value
                                        : !is_long                ? (double)(uint32_t)value
                                        : is_signed(form->source) ? (double)(int64_t)value
                                                                  : (double)value);
    else
        result = converted_single(form, fits_word                 ? (float)(int32_t)value
                                        : !is_long                ? (float)(uint32_t)value
                                        : is_signed(form->source) ? (float)(int64_t)value
                                                                  : (float)value);
    // Compilers convert unsigned values by a subtraction, which gives -0 when rounding down.
    return fits_word || is_signed(form->source) ? result : result & low_bits(form->type.bits - 1);
}

// From .f64 a NaN keeps its sign and the top of its payload.
ALWAYS_INLINE uint32_t narrowed_nan(Format format, float nan)
{
    uint32_t bits = bits_of_f32(nan), fraction = (bits & 0x7fffff) >> (23 - format.fraction_bits);
    return (bits & F32_SIGN ? format_sign(format) : 0) | format_exponent_mask(format) | fraction;
}

ALWAYS_INLINE uint64_t float_from_double(const Form *form, uint64_t input)
{
    double value = f64_of_bits(input);
    if (is_double(form->type))
        return converted_double(form, form_has(form, FORM_INTEGRAL) && !isnan(value)
                                          ? whole_double(form->rounding, value)
                                          : value);
    float single = (float)value;
    uint32_t result = is_narrow(form->type) ? converted_single(form, f32_rounded_to_odd(value))
                                            : tiny_result(form, single, (float)(value + value));
    bool keeps_nan = isnan(single) && !form_has(form, FORM_SAT);
    return keeps_nan ? narrowed_nan(form->type.format, single) : result;
}

// Whether the GPU only moves the bits, so that a NaN stays as it is.
ALWAYS_INLINE bool is_plain_copy(const Form *form)
{
    return !form_has(form, FORM_INTEGRAL | FORM_FTZ | FORM_SAT) && !is_narrow(form->type) &&
           form->type.format.exponent_bits == form->source.format.exponent_bits;
}

ALWAYS_INLINE uint64_t float_from_float(const Form *form, uint64_t input)
{
    if (is_double(form->source))
        return is_plain_copy(form) ? input : float_from_double(form, input);
    float value = single_source(form, input);
    if (is_plain_copy(form))
        return bits_of_f32(value);
    if (is_double(form->type))
        return converted_double(
            form, form_has(form, FORM_FTZ) && isnan(value) ? f32_of_bits(F32_NAN) : value);
    if (form_has(form, FORM_INTEGRAL))
        value = whole_single(form->rounding, value);
    return converted_single(form, value);
}

ALWAYS_INLINE uint64_t convert_cvt(const Form *form, Lane *lane)
{
    bool from_float = form->source.class == PTX_FLOAT;
    if (form->type.class != PTX_FLOAT)
        return from_float ? integer_from_float(form, lane->a) : integer_from_integer(form, lane->a);
    return from_float ? float_from_float(form, lane->a) : float_from_integer(form, lane->a);
}

// To a packed type, from another or from two operands, of which the first is the upper.
ALWAYS_INLINE uint64_t convert_cvt_pair(const Form *form, Lane *lane)
{
    bool packed = form_has(form, FORM_SOURCE_PAIRS);
    uint64_t upper = packed ? (uint32_t)lane->a >> form->source.bits : lane->a;
    return (uint32_t)float_from_float(form, upper) << form->type.bits |
           (uint32_t)float_from_float(form, packed ? lane->a : lane->b);
}

ALWAYS_INLINE uint64_t convert_pack(const Form *form, Lane *lane)
{
    unsigned bits = form->type.bits;
    uint64_t upper = saturated(form->type, (int32_t)lane->a) & low_bits(bits);
    uint64_t lower = saturated(form->type, (int32_t)lane->b) & low_bits(bits);
    return (lane->c << bits | upper) << bits | lower;
}
