// The floating-point formats of PTX, and conversions among them. Values travel as their bits. No
// function here branches on a value or depends on the host's rounding mode.
#pragma once

#include <math.h>
#include <string.h>

#include "base/base.h"

typedef struct {
    uint8_t exponent_bits, fraction_bits;
} Format;

#define FORMAT_F16 ((Format){5, 10})
#define FORMAT_BF16 ((Format){8, 7})
#define FORMAT_TF32 ((Format){8, 10}) // a register holds it in its upper 19 bits
#define FORMAT_E4M3 ((Format){4, 3})
#define FORMAT_E5M2 ((Format){5, 2})
#define FORMAT_F32 ((Format){8, 23})
#define FORMAT_F64 ((Format){11, 52})

typedef enum __attribute__((packed)) {
    ROUND_NEAREST, // ties to even
    ROUND_TO_ZERO,
    ROUND_DOWN,
    ROUND_UP,
    ROUND_NEAREST_AWAY,
} Rounding;

#define F32_SIGN UINT32_C(0x80000000)
#define F32_INFINITY UINT32_C(0x7f800000)
#define F32_NAN UINT32_C(0x7fffffff) // the only one that arithmetic produces
#define F64_SIGN (UINT64_C(1) << 63)
#define F64_QUIET (UINT64_C(1) << 51)
#define F64_NAN UINT64_C(0xfff8000000000000) // of an invalid operation

ALWAYS_INLINE float f32_of_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

ALWAYS_INLINE uint32_t bits_of_f32(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

ALWAYS_INLINE double f64_of_bits(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

ALWAYS_INLINE uint64_t bits_of_f64(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

// The rest is for formats of at most 32 bits.

ALWAYS_INLINE uint32_t format_sign(Format format)
{
    return UINT32_C(1) << (format.exponent_bits + format.fraction_bits);
}

ALWAYS_INLINE uint32_t format_bias(Format format)
{
    return (UINT32_C(1) << (format.exponent_bits - 1)) - 1;
}

ALWAYS_INLINE uint32_t format_one(Format format)
{
    return format_bias(format) << format.fraction_bits;
}

ALWAYS_INLINE uint32_t format_nan(Format format)
{
    return format_sign(format) - 1;
}

ALWAYS_INLINE uint32_t format_exponent_mask(Format format)
{
    return format_sign(format) - (UINT32_C(1) << format.fraction_bits);
}

// What follows the largest finite value: infinity, or NaN in .e4m3, which has no infinity.
ALWAYS_INLINE uint32_t format_overflow(Format format)
{
    return format.exponent_bits == 4 ? format_nan(format) : format_exponent_mask(format);
}

// Exact. Bits above the format's own are ignored, and a NaN keeps its payload.
ALWAYS_INLINE float format_widen(Format format, uint32_t bits)
{
    unsigned shift = 23 - format.fraction_bits;
    if (format.exponent_bits == 8)
        return f32_of_bits(bits << shift);
    uint32_t sign = bits << (31 - format.exponent_bits - format.fraction_bits) & F32_SIGN;
    int32_t magnitude = (int32_t)(bits & format_nan(format));
    uint32_t bias_gap = 127 - format_bias(format);
    float smallest = f32_of_bits((bias_gap + 1 - format.fraction_bits) << 23);
    uint32_t subnormal = bits_of_f32((float)magnitude * smallest);
    uint32_t normal = ((uint32_t)magnitude << shift) + (bias_gap << 23);
    uint32_t finite = magnitude < 1 << format.fraction_bits ? subnormal : normal;
    uint32_t special = magnitude >= (int32_t)format_overflow(format) ? F32_INFINITY : 0;
    return f32_of_bits(sign | finite | special);
}

// Rounds to a format with fewer bits than .f32. `stay_finite` is the modifier .satfinite.
ALWAYS_INLINE uint32_t format_narrow(Format format, float value, Rounding rounding,
                                     bool stay_finite)
{
    uint32_t bits = bits_of_f32(value), negative = bits >> 31, magnitude = bits & ~F32_SIGN;
    // `scaled` is the result with `extra` more bits of fraction; a subnormal one has more of them.
    int32_t smallest_normal = 128 - (int32_t)format_bias(format);
    int32_t exponent = GREATER((int32_t)(magnitude >> 23), 1);
    exponent = LESSER(exponent, smallest_normal);
    uint32_t scaled = magnitude - ((uint32_t)(exponent - 1) << 23);
    int32_t extra = LESSER(23 - format.fraction_bits + smallest_normal - exponent, 25);

    uint32_t dropped = (UINT32_C(1) << extra) - 1, increment;
    uint32_t outwards = rounding == ROUND_DOWN ? negative : rounding == ROUND_UP ? !negative : 0;
    bool directed = rounding != ROUND_NEAREST && rounding != ROUND_NEAREST_AWAY;
    if (directed)
        increment = dropped & -outwards;
    else
        increment = (dropped >> 1) + (rounding == ROUND_NEAREST ? scaled >> extra & 1 : 1);
    uint32_t rounded = (scaled + increment) >> extra;

    uint32_t stops_short = stay_finite || (directed && !outwards && magnitude < F32_INFINITY);
    rounded = LESSER(rounded, format_overflow(format) - stops_short);
    rounded |= negative << (format.exponent_bits + format.fraction_bits);
    return isnan(value) ? format_nan(format) : rounded;
}

// Truncates and sets the last bit if anything was lost. Narrowing the result further gives what
// narrowing `value` would, where rounding twice to nearest need not.
ALWAYS_INLINE float f32_rounded_to_odd(double value)
{
    float near = (float)value;
    uint32_t too_large = fabs((double)near) > fabs(value);
    uint32_t too_small = fabs((double)near) < fabs(value);
    return f32_of_bits((bits_of_f32(near) - too_large) | too_large | too_small);
}
