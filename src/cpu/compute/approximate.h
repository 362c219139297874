// The transcendental instructions, within the errors that PTX ISA 9.7.3 documents. They are Taylor
// series and not the C library's functions, so that every host gives the same bits, a vector at a
// time.
#pragma once

#include "cpu/compute/floating.h"

// Adding this leaves the nearest integer in the low bits of a float.
#define F32_ROUNDER 0x1.8p23F

ALWAYS_INLINE float power_of_two(int32_t exponent)
{
    return f32_of_bits((uint32_t)(exponent + 127) << 23);
}

ALWAYS_INLINE float exponential(float x)
{
    float limited = x > -160 ? x : -160;
    limited = limited < 160 ? limited : 160;
    float rounded = limited + F32_ROUNDER, part = limited - (rounded - F32_ROUNDER);
    int32_t whole = (int32_t)(bits_of_f32(rounded) - bits_of_f32(F32_ROUNDER));
    float series = 1.5403530e-4F + part * 1.5252734e-5F; // (ln 2)^n / n!
    series = 1.3333558e-3F + part * series;
    series = 9.6181291e-3F + part * series;
    series = 5.5504109e-2F + part * series;
    series = 2.4022651e-1F + part * series;
    series = 6.9314718e-1F + part * series;
    // Two factors, because one could not reach a subnormal result or infinity.
    float result = (1 + part * series) * power_of_two(whole >> 1) * power_of_two((whole + 1) >> 1);
    return isnan(x) ? x : result;
}

ALWAYS_INLINE uint64_t approximate_ex2(const Form *form, Lane *lane)
{
    return flushed_result(form, exponential(single_input(form, lane->a)));
}

// x is m * 2^exponent with m near 1, and ln m is 2 artanh((m - 1) / (m + 1)).
ALWAYS_INLINE uint64_t approximate_lg2(const Form *form, Lane *lane)
{
    float x = single_input(form, lane->a);
    bool is_tiny = x < 0x1p-126F;
    uint32_t bits = bits_of_f32(x * (is_tiny ? 0x1p24F : 1));
    int32_t exponent = (int32_t)(bits - bits_of_f32((float)M_SQRT1_2)) >> 23;
    float m = f32_of_bits(bits - ((uint32_t)exponent << 23));
    float ratio = (m - 1) / (m + 1), square = ratio * ratio;
    float series = 0.41219858F + square * 0.32059890F; // 2 / (n ln 2), for odd n
    series = 0.57707802F + square * series;
    series = 0.96179669F + square * series;
    series = 2.88539008F + square * series;
    float result = (float)(exponent - (is_tiny ? 24 : 0)) + ratio * series;
    result = x < INFINITY ? result : x;
    result = x == 0 ? -INFINITY : result;
    return single_result(form, x < 0 ? NAN : result);
}

// The sine of |x| radians plus `quarters` right angles.
ALWAYS_INLINE float sine(float x, uint32_t quarters)
{
    double turns = (double)fabsf(x) * (0.5 * M_1_PI);
    float right_angles = 4 * (float)(turns - nearbyint(turns));
    float rounded = right_angles + F32_ROUNDER;
    float angle = (right_angles - (rounded - F32_ROUNDER)) * (float)M_PI_2, square = angle * angle;
    float odd = -1.0F / 5040 + square * (1.0F / 362880),
          even = -1.0F / 720 + square * (1.0F / 40320);
    odd = -1.0F / 6 + square * (1.0F / 120 + square * odd);
    even = -1.0F / 2 + square * (1.0F / 24 + square * even);
    quarters += bits_of_f32(rounded);
    float size = quarters & 1 ? 1 + square * even : angle + angle * (square * odd);
    return f32_of_bits(bits_of_f32(size) ^ (quarters & 2) << 30);
}

ALWAYS_INLINE uint64_t approximate_sin(const Form *form, Lane *lane)
{
    float x = single_input(form, lane->a);
    return flushed_result(form, sine(x, 0) * copysignf(1, x));
}

ALWAYS_INLINE uint64_t approximate_cos(const Form *form, Lane *lane)
{
    return single_result(form, sine(single_input(form, lane->a), 1));
}

// Near zero the usual formula cancels, so a series stands in.
ALWAYS_INLINE uint64_t approximate_tanh(const Form *form, Lane *lane)
{
    float x = single_input(form, lane->a), size = fabsf(x), square = x * x;
    float near = size * (1 + square * (-1.0F / 3 + square * (2.0F / 15)));
    float far = 1 - 2 / (exponential(size * (float)(2 * M_LOG2E)) + 1);
    return single_result(form, copysignf(size < 0.125F ? near : far, x));
}
