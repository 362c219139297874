// The vocabulary of PTX. Each enum and its table of properties comes from one .def file.
#pragma once

#include "base/base.h"

typedef enum __attribute__((packed)) {
    PTX_NO_TYPE,
#define PTX_TYPE(constant, ...) PTX_##constant,
#include "ptx/types.def"
#undef PTX_TYPE
    PTX_TYPE_COUNT
} PtxType;

typedef enum __attribute__((packed)) {
#define PTX_MODIFIER(constant, ...) PTX_MOD_##constant,
#include "ptx/modifiers.def"
#undef PTX_MODIFIER
    PTX_MODIFIER_COUNT
} PtxModifier;

typedef enum {
#define PTX_SPECIAL(constant, ...) PTX_SPECIAL_##constant,
#include "ptx/specials.def"
#undef PTX_SPECIAL
    PTX_SPECIAL_COUNT
} PtxSpecial;

typedef enum {
#define PTX_INSTRUCTION(constant, ...) PTX_##constant,
#include "ptx/instructions.def"
#undef PTX_INSTRUCTION
    PTX_OPCODE_COUNT
} PtxOpcode;

typedef enum { PTX_BITS, PTX_UNSIGNED, PTX_SIGNED, PTX_FLOAT, PTX_PREDICATE } PtxTypeClass;

typedef struct {
    const char *name;
    uint8_t bits;     // of the whole, for a packed type
    uint8_t elements; // 2 for .f16x2
    PtxTypeClass class;
} PtxTypeRow;

// Which part of an engine carries an instruction out.
typedef enum {
    PTX_COMPUTES,  // each lane's results depend on that lane's operands alone
    PTX_ACCESSES,  // loads, stores, atomics, copies and address conversions
    PTX_BRANCHES,  // branches, calls, returns and traps
    PTX_EXCHANGES, // values move between the lanes of a warp
    PTX_ORDERS,    // barriers and fences, and waits for asynchronous work
    PTX_MULTIPLIES_MATRICES,
    PTX_SAMPLES, // textures and surfaces
    PTX_HINTS,   // has no effect on results
} PtxFamily;

// How undefined bits of the operands reach the result.
typedef enum {
    PTX_MIXES_BITS,    // any undefined bit spoils the whole result
    PTX_CARRIES_UP,    // on integers, it spoils its own and the higher bits: add, sub, mul.lo
    PTX_MOVES_BITS,    // `data_operands` are only rearranged, as the other operands say
    PTX_MASKS_BITS,    // bit by bit, and a defined bit can decide alone: and, or, xor, not, lop3
    PTX_COMPARES_BITS, // equality is decided by any defined bit that differs
} PtxDefinedness;

// What an instruction does to a pointer among its operands.
typedef enum {
    PTX_LOSES_POINTER,   // the result is an index or no address at all
    PTX_KEEPS_POINTER,   // a copy, a choice, or the pointer plus an offset
    PTX_CHANGES_POINTER, // it may mask, shift or cut it
} PtxPointerEffect;

typedef struct {
    const char *name;
    const char *operands; // see instructions.def
    PtxFamily family;
    PtxDefinedness definedness;
    uint8_t data_operands; // a bit for each operand, by position, that can carry data or a pointer
    PtxPointerEffect pointer;
    bool reads_memory, writes_memory;
} PtxRow;

const PtxRow *ptx_row(PtxOpcode opcode);
const PtxTypeRow *ptx_type(PtxType type);
const char *ptx_modifier_name(PtxModifier modifier);
const char *ptx_special_name(PtxSpecial special);
