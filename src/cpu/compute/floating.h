// Floating-point arithmetic (PTX ISA 9.7.3 and 9.7.4). The host's own operations do the rounding:
// whoever calls these sets its mode to the form's. Types below .f32 are computed in .f32, which has
// enough bits that rounding a sum or a product twice does no harm.
#pragma once

#include "cpu/compute/form.h"

ALWAYS_INLINE bool is_double(Number type)
{
    return type.bits == 64;
}

ALWAYS_INLINE float smallest_normal(Number type)
{
    return f32_of_bits((128 - format_bias(type.format)) << 23);
}

ALWAYS_INLINE float zero_if(bool condition, float value)
{
    return f32_of_bits(bits_of_f32(value) & ~(-(uint32_t)condition >> 1));
}

// Applies .ftz: what is subnormal in `type` becomes a zero of its sign.
ALWAYS_INLINE float flushed_single(const Form *form, Number type, float value)
{
    return form_has(form, FORM_FTZ) ? zero_if(fabsf(value) < smallest_normal(type), value) : value;
}

// An input of at most 32 bits.
ALWAYS_INLINE float single_of(const Form *form, Number type, uint64_t input)
{
    return flushed_single(form, type, format_widen(type.format, (uint32_t)input));
}

ALWAYS_INLINE float single_input(const Form *form, uint64_t input)
{
    return single_of(form, form->type, input);
}

// Applies .sat and .relu, which keep no negative zero.
ALWAYS_INLINE float clamped_single(const Form *form, float value)
{
    if (form_has(form, FORM_SAT)) {
        value = value > 0 ? value : 0;
        return value < 1 ? value : 1;
    }
    return form_has(form, FORM_RELU) && value <= 0 ? 0 : value;
}

// A result of at most 32 bits.
ALWAYS_INLINE uint32_t single_result(const Form *form, float value)
{
    value = clamped_single(form, value);
    if (form->type.bits < 32)
        return format_narrow(form->type.format, value, ROUND_NEAREST, false);
    return isnan(value) ? F32_NAN : bits_of_f32(value);
}

// The same for a result that may be subnormal although no input is. The GPU applies .ftz after it
// has rounded as if exponents had no limit, which is how the host rounds `doubled`: twice the
// result.
ALWAYS_INLINE uint32_t tiny_result(const Form *form, float value, float doubled)
{
    float least = smallest_normal(form->type);
    float half_step =
        form->type.bits < 32 ? least / (float)(2 << form->type.format.fraction_bits) : 0;
    bool is_tiny = (fabsf(doubled) < 2 * least - half_step) & (fabsf(value) <= least);
    return single_result(form, form_has(form, FORM_FTZ) ? zero_if(is_tiny, value) : value);
}

// Where a subnormal result is exact, or where its rounding makes no difference.
ALWAYS_INLINE uint32_t flushed_result(const Form *form, float value)
{
    return single_result(form, flushed_single(form, form->type, value));
}

ALWAYS_INLINE uint64_t nan_or(uint64_t input, uint64_t otherwise)
{
    return isnan(f64_of_bits(input)) ? input : otherwise;
}

// In .f64 a NaN among the inputs is passed on; they are given in their order of precedence.
ALWAYS_INLINE uint64_t double_result(const Form *form, double value, uint64_t first,
                                     uint64_t second)
{
    uint64_t nan = nan_or(first, nan_or(second, F64_NAN)) | F64_QUIET;
    return isnan(value) && !form->keeps_host_nan ? nan : bits_of_f64(value);
}

ALWAYS_INLINE uint64_t floating_add(const Form *form, Lane *lane)
{
    if (is_double(form->type))
        return double_result(form, f64_of_bits(lane->a) + f64_of_bits(lane->b), lane->b, lane->a);
    return flushed_result(form, single_input(form, lane->a) + single_input(form, lane->b));
}

ALWAYS_INLINE uint64_t floating_sub(const Form *form, Lane *lane)
{
    if (is_double(form->type))
        return double_result(form, f64_of_bits(lane->a) - f64_of_bits(lane->b), lane->b, lane->a);
    return flushed_result(form, single_input(form, lane->a) - single_input(form, lane->b));
}

ALWAYS_INLINE uint64_t floating_mul(const Form *form, Lane *lane)
{
    if (is_double(form->type))
        return double_result(form, f64_of_bits(lane->a) * f64_of_bits(lane->b), lane->b, lane->a);
    float a = single_input(form, lane->a), b = single_input(form, lane->b);
    return tiny_result(form, a * b, (a + a) * b);
}

// a * b + c, rounded to odd. The product is exact in a double, and Knuth's two-sum gives what the
// addition loses.
ALWAYS_INLINE double fused(float a, float b, float c)
{
    double product = (double)a * b, sum = product + c, c_part = sum - product;
    double lost = (product - (sum - c_part)) + (c - c_part);
    uint64_t bits = bits_of_f64(sum), is_inexact = (lost < 0) | (lost > 0);
    uint64_t is_too_large = is_inexact & (bits ^ bits_of_f64(lost)) >> 63;
    return f64_of_bits((bits - is_too_large) | is_inexact);
}

// The next .f32 at or above `value`, or, for ROUND_TO_ZERO, at or inside it.
ALWAYS_INLINE float directed_single(Rounding rounding, double value)
{
    float near = (float)value;
    uint32_t bits = bits_of_f32(near);
    if (rounding == ROUND_TO_ZERO)
        return f32_of_bits(bits - (fabs((double)near) > fabs(value)));
    return f32_of_bits(bits + (-(uint32_t)(near < value) & (uint32_t)((int32_t)bits >> 31 | 1)));
}

// Every expf has an fma.rm, and changing the host's mode costs far more than this. Rounding down is
// rounding the opposite up, which also gives a sum of zero its right sign.
ALWAYS_INLINE uint32_t fused_directed(const Form *form, float a, float b, float c)
{
    float sign = form->rounding == ROUND_DOWN ? -1 : 1;
    double value = fused(sign * a, b, sign * c);
    return tiny_result(form, sign * directed_single(form->rounding, value),
                       directed_single(form->rounding, value + value));
}

// What a tensor copy fills in for an element outside the tensor, in both 16-bit types.
ALWAYS_INLINE bool is_out_of_bounds_nan(uint64_t input)
{
    return (input & 0x7fff) == 0x7ff7;
}

ALWAYS_INLINE uint64_t floating_fma(const Form *form, Lane *lane)
{
    if (is_double(form->type)) {
        double value = fma(f64_of_bits(lane->a), f64_of_bits(lane->b), f64_of_bits(lane->c));
        return double_result(form, value, lane->b, nan_or(lane->c, lane->a));
    }
    if (form_has(form, FORM_OOB) &&
        (is_out_of_bounds_nan(lane->a) || is_out_of_bounds_nan(lane->b)))
        return 0;
    float a = single_input(form, lane->a), b = single_input(form, lane->b);
    float c = single_input(form, lane->c);
    if (form->rounding != ROUND_NEAREST)
        return fused_directed(form, a, b, c);
    if (form->type.bits == 32) {
        float value = fmaf(a, b, c);
        return tiny_result(form, value, form_has(form, FORM_FTZ) ? fmaf(a + a, b, c + c) : 0);
    }
    // The range of .f16 is so small that what a double loses never decides a tie.
    bool is_f16 = form->type.format.exponent_bits == FORMAT_F16.exponent_bits;
    float value = f32_rounded_to_odd(is_f16 ? (double)a * b + c : fused(a, b, c));
    return tiny_result(form, value, value + value);
}

// div.full is allowed the exact quotient. So is div.approx, except that the reciprocal which it
// multiplies by underflows for a huge divisor.
ALWAYS_INLINE uint64_t floating_div(const Form *form, Lane *lane)
{
    if (is_double(form->type))
        return double_result(form, f64_of_bits(lane->a) / f64_of_bits(lane->b), lane->a, lane->b);
    float divisor = single_input(form, lane->b);
    if (form_has(form, FORM_APPROX))
        divisor = fabsf(divisor) > 0x1p126F ? copysignf(INFINITY, divisor) : divisor;
    float dividend = single_input(form, lane->a), value = dividend / divisor;
    if (form_has(form, FORM_APPROX))
        return flushed_result(form, value);
    return tiny_result(form, value, (dividend + dividend) / divisor);
}

// The .approx.ftz.f64 forms read and write only the upper word.
ALWAYS_INLINE bool is_gross(const Form *form)
{
    return form_has(form, FORM_APPROX) && form_has(form, FORM_FTZ);
}

ALWAYS_INLINE uint64_t upper_word_flushed(uint64_t bits)
{
    return bits & (fabs(f64_of_bits(bits)) < 0x1p-1022 ? F64_SIGN : ~(uint64_t)UINT32_MAX);
}

ALWAYS_INLINE double double_input(const Form *form, uint64_t input)
{
    return f64_of_bits(is_gross(form) ? upper_word_flushed(input) : input);
}

ALWAYS_INLINE uint64_t double_function_result(const Form *form, double value, uint64_t input)
{
    if (!is_gross(form))
        return double_result(form, value, input, 0);
    return isnan(value) ? (uint64_t)F32_NAN << 32 : upper_word_flushed(bits_of_f64(value));
}

ALWAYS_INLINE uint64_t floating_rcp(const Form *form, Lane *lane)
{
    if (is_double(form->type))
        return double_function_result(form, 1 / double_input(form, lane->a), lane->a);
    float a = single_input(form, lane->a);
    return tiny_result(form, 1 / a, 2 / a);
}

ALWAYS_INLINE uint64_t floating_sqrt(const Form *form, Lane *lane)
{
    if (is_double(form->type))
        return double_function_result(form, sqrt(double_input(form, lane->a)), lane->a);
    return single_result(form, sqrtf(single_input(form, lane->a)));
}

ALWAYS_INLINE uint64_t floating_rsqrt(const Form *form, Lane *lane)
{
    if (is_double(form->type))
        return double_function_result(form, 1 / sqrt(double_input(form, lane->a)), lane->a);
    return single_result(form, 1 / sqrtf(single_input(form, lane->a)));
}

ALWAYS_INLINE uint64_t floating_abs(const Form *form, Lane *lane)
{
    if (is_double(form->type))
        return double_result(form, fabs(f64_of_bits(lane->a)), lane->a, lane->a);
    return single_result(form, fabsf(single_input(form, lane->a)));
}

ALWAYS_INLINE uint64_t floating_neg(const Form *form, Lane *lane)
{
    if (is_double(form->type))
        return double_result(form, -f64_of_bits(lane->a), lane->a, lane->a);
    return single_result(form, -single_input(form, lane->a));
}

ALWAYS_INLINE uint64_t floating_copysign(const Form *form, Lane *lane)
{
    uint64_t sign = UINT64_C(1) << (form->type.bits - 1);
    return (lane->a & sign) | (lane->b & ~sign);
}

// Of two equal values the lesser has the sign if either has: that puts -0 below +0.
ALWAYS_INLINE float single_extreme(const Form *form, float a, float b, bool greatest)
{
    uint32_t a_bits = bits_of_f32(a), b_bits = bits_of_f32(b);
    float tie = f32_of_bits(greatest ? a_bits & b_bits : a_bits | b_bits);
    float result = (greatest ? a > b : a < b) ? a : b;
    result = a == b ? tie : result;
    return isnan(form_has(form, FORM_NAN) ? a : b) ? a : result;
}

ALWAYS_INLINE uint64_t double_extreme(const Lane *lane, bool greatest)
{
    double a = f64_of_bits(lane->a), b = f64_of_bits(lane->b);
    uint64_t tie = greatest ? lane->a & lane->b : lane->a | lane->b;
    uint64_t result = (greatest ? a > b : a < b) ? lane->a : lane->b;
    result = a == b ? tie : result;
    uint64_t without_b = isnan(a) ? lane->b | F64_QUIET : lane->a;
    return isnan(b) ? without_b : result;
}

ALWAYS_INLINE float extreme_input(const Form *form, uint64_t input)
{
    float value = single_input(form, input);
    return form_has(form, FORM_ABS) ? fabsf(value) : value;
}

ALWAYS_INLINE uint64_t floating_extreme(const Form *form, const Lane *lane, bool greatest)
{
    if (is_double(form->type))
        return double_extreme(lane, greatest);
    float result =
        single_extreme(form, extreme_input(form, lane->a), extreme_input(form, lane->b), greatest);
    if (form_has(form, FORM_THIRD_INPUT))
        result = single_extreme(form, result, extreme_input(form, lane->c), greatest);
    if (form_has(form, FORM_XORSIGN))
        result = copysignf(result, single_input(form, lane->a ^ lane->b));
    return single_result(form, result);
}

ALWAYS_INLINE uint64_t floating_min(const Form *form, Lane *lane)
{
    return floating_extreme(form, lane, false);
}

ALWAYS_INLINE uint64_t floating_max(const Form *form, Lane *lane)
{
    return floating_extreme(form, lane, true);
}

ALWAYS_INLINE uint64_t floating_testp(const Form *form, Lane *lane)
{
    int class = is_double(form->type) ? fpclassify(f64_of_bits(lane->a))
                                      : fpclassify(f32_of_bits((uint32_t)lane->a));
    switch (form->variant) {
    case PTX_MOD_FINITE:
        return class != FP_INFINITE && class != FP_NAN;
    case PTX_MOD_INFINITE:
        return class == FP_INFINITE;
    case PTX_MOD_NUMBER:
        return class != FP_NAN;
    case PTX_MOD_NOTANUMBER:
        return class == FP_NAN;
    case PTX_MOD_NORMAL:
        return class == FP_NORMAL || class == FP_ZERO;
    default:
        return class == FP_SUBNORMAL;
    }
}
