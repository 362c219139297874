// An instruction's types and modifiers, boiled down to what its lane function asks about.
#pragma once

#include "cpu/compute/formats.h"
#include "ptx/module.h"

// A scalar type, or one element of a packed one.
typedef struct {
    uint8_t class; // a PtxTypeClass
    uint8_t bits;
    Format format; // of a floating-point number
} Number;

// Initializers for the types of the specialized handlers.
// clang-format off
#define PRED {PTX_PREDICATE, 1}
#define B32 {PTX_BITS, 32}
#define B64 {PTX_BITS, 64}
#define U8 {PTX_UNSIGNED, 8}
#define U16 {PTX_UNSIGNED, 16}
#define U32 {PTX_UNSIGNED, 32}
#define U64 {PTX_UNSIGNED, 64}
#define S8 {PTX_SIGNED, 8}
#define S16 {PTX_SIGNED, 16}
#define S32 {PTX_SIGNED, 32}
#define S64 {PTX_SIGNED, 64}
#define E4M3 {PTX_FLOAT, 8, {4, 3}}
#define E5M2 {PTX_FLOAT, 8, {5, 2}}
#define F16 {PTX_FLOAT, 16, {5, 10}}
#define BF16 {PTX_FLOAT, 16, {8, 7}}
#define TF32 {PTX_FLOAT, 32, {8, 10}}
#define F32 {PTX_FLOAT, 32, {8, 23}}
#define F64 {PTX_FLOAT, 64, {11, 52}}
// clang-format on

typedef enum {
    // Modifiers of the same name.
    FORM_FTZ = 1 << 0,
    FORM_SAT = 1 << 1,
    FORM_SATFINITE = 1 << 2,
    FORM_RELU = 1 << 3,
    FORM_NAN = 1 << 4,
    FORM_XORSIGN = 1 << 5,
    FORM_ABS = 1 << 6,
    FORM_OOB = 1 << 7,
    FORM_APPROX = 1 << 8,
    FORM_HI = 1 << 9,
    FORM_WIDE = 1 << 10,
    FORM_CC = 1 << 11,
    FORM_CLAMP = 1 << 12,
    FORM_LEFT = 1 << 13,
    FORM_SHIFTAMT = 1 << 14,
    FORM_PLUS_ONE = 1 << 15,
    FORM_INTEGRAL = 1 << 16, // .rni, .rzi, .rmi and .rpi
    // What `variant` is.
    FORM_COMBINES = 1 << 17,  // .and, .or or .xor with a predicate
    FORM_PERMUTES = 1 << 18,  // a mode of prmt
    FORM_TESTS = 1 << 19,     // a property for testp
    FORM_SECONDARY = 1 << 20, // .add, .min or .max in a video instruction
    FORM_SCALES = 1 << 21,    // .shr7 or .shr15
    // From the types and the operands.
    FORM_PAIRS = 1 << 22,        // `type` is one of two elements of a register
    FORM_SOURCE_PAIRS = 1 << 23, // likewise `source`
    FORM_THIRD_INPUT = 1 << 24,  // min and max of three
    // These only tell which modifiers were written; no lane function asks about them.
    FORM_ROUNDS = 1 << 25,
    FORM_COMPARES = 1 << 26,
    FORM_LO = 1 << 27,
    FORM_WRAP = 1 << 28,
    FORM_RIGHT = 1 << 29,
    FORM_FULL = 1 << 30,
    FORM_SPELLING = FORM_ROUNDS | FORM_COMPARES | FORM_LO | FORM_WRAP | FORM_RIGHT | FORM_FULL,
} FormFlag;

// A comparison is the set of outcomes for which it holds.
enum {
    IF_LESS = 1,
    IF_EQUAL = 2,
    IF_GREATER = 4,
    IF_UNORDERED = 8,
    IF_AT_MOST = IF_LESS | IF_EQUAL,
    IF_AT_LEAST = IF_GREATER | IF_EQUAL,
    IF_DIFFERENT = IF_LESS | IF_GREATER,
    IF_ORDERED = IF_DIFFERENT | IF_EQUAL,
};

typedef struct {
    Number type, source, other; // in the order written
    uint32_t flags;
    Rounding rounding;
    uint8_t outcomes;
    PtxModifier variant;
    bool keeps_host_nan; // in .f64: whoever sets this must not use a result that is NaN
    const PtxInstruction *instruction; // for the selectors of a video instruction
} Form;

// One lane's inputs in the order written. Bits above an input's type mean nothing, and a predicate
// is all zeros or all ones.
typedef struct {
    uint64_t a, b, c, d, e;
    uint64_t second; // the result after the bar, as in p|q
    bool carry;      // read and written
} Lane;

// What an instruction means. Bits above the result's type mean nothing, except after cvt.
typedef uint64_t LaneFunction(const Form *form, Lane *lane);

// False if the instruction has a type or a modifier that no lane function knows.
bool form_read(const PtxInstruction *instruction, bool compares, Form *form);
bool form_read_number(PtxType type, Number *number);

ALWAYS_INLINE bool form_has(const Form *form, uint32_t flags)
{
    return form->flags & flags;
}

ALWAYS_INLINE bool is_signed(Number type)
{
    return type.class == PTX_SIGNED;
}

// An integer of `type`, sign- or zero-extended. The usual sizes are casts, which a compiler can see
// through when it looks for the narrowest vector elements.
ALWAYS_INLINE uint64_t extended(Number type, uint64_t value)
{
    switch (type.bits) {
    case 8:
        return is_signed(type) ? (uint64_t)(int8_t)value : (uint8_t)value;
    case 16:
        return is_signed(type) ? (uint64_t)(int16_t)value : (uint16_t)value;
    case 32:
        return is_signed(type) ? (uint64_t)(int32_t)value : (uint32_t)value;
    default:
        value <<= 64 - type.bits;
        return is_signed(type) ? (uint64_t)((int64_t)value >> (64 - type.bits))
                               : value >> (64 - type.bits);
    }
}

ALWAYS_INLINE bool is_less(Number type, uint64_t a, uint64_t b)
{
    a = extended(type, a);
    b = extended(type, b);
    if (type.bits <= 32)
        return is_signed(type) ? (int32_t)a < (int32_t)b : (uint32_t)a < (uint32_t)b;
    return is_signed(type) ? (int64_t)a < (int64_t)b : a < b;
}

// A choice between values of `type`, made at the width of its register.
ALWAYS_INLINE uint64_t either(Number type, bool first, uint64_t a, uint64_t b)
{
    uint32_t word = first ? (uint32_t)a : (uint32_t)b;
    uint64_t wide = first ? a : b;
    return type.bits <= 32 ? word : wide;
}

ALWAYS_INLINE uint64_t largest_of(Number type)
{
    return low_bits(type.bits - is_signed(type));
}

ALWAYS_INLINE int64_t smallest_of(Number type)
{
    return is_signed(type) ? (int64_t)~largest_of(type) : 0;
}

// The value of `type` that is nearest to `value`.
ALWAYS_INLINE uint64_t saturated(Number type, int64_t value)
{
    if (value < 0)
        return (uint64_t)GREATER(value, smallest_of(type));
    return LESSER((uint64_t)value, largest_of(type));
}

// Runs `function` on the low and then the high halves of packed 16-bit operands.
ALWAYS_INLINE uint64_t on_both_halves(LaneFunction *function, const Form *form, Lane *lane)
{
    Lane high = {(uint32_t)lane->a >> 16, (uint32_t)lane->b >> 16, (uint32_t)lane->c >> 16};
    uint32_t low = (uint32_t)function(form, lane);
    lane->second = function(form, &high);
    return (low & 0xffff) | (uint32_t)lane->second << 16;
}
