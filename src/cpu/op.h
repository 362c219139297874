// A decoded instruction, and the registers that it works on. This is all that the handler of a
// computing instruction needs to know about the engine.
#pragma once

#include "base/lanes.h"
#include "ptx/flow.h"

// Registers live in banks. Every operand is a slot of one, so that a handler treats a constant or a
// special register like any other.
typedef enum {
    BANK_FRAME,    // the running function's registers
    BANK_CONSTANT, // immediates, addresses and kernel arguments
    BANK_BLOCK,    // special registers that a block shares
    BANK_WARP,     // the other special registers, and the carry flag
    BANK_COUNT
} Bank;

// A byte offset into a bank, with the bank's number in its two low bits. By its width, a slot holds
// a LaneMask, 32 uint32_t or 32 uint64_t. Where a value is narrower than its slot the upper bits
// mean nothing, except that ld and cvt extend it to the whole slot.
typedef uint32_t Slot;

typedef struct {
    char *banks[BANK_COUNT]; // each less its own number, which a slot adds back
    LaneMask active;         // the lanes that execute; only theirs may be written. Never empty
} Registers;

// One for each of the instruction's leaves (see ptx_leaves). A sink has a slot of its own, and a
// negated predicate has been negated into one.
typedef struct {
    Slot slot;
    PtxWidth width; // of the register, which ld, st and cvt allow to be wider than the type
    const PtxOperand *source;
} Operand;

typedef struct Op Op;

// Carries out `op` and returns the next one.
typedef const Op *Handler(Registers *registers, const Op *op);

typedef struct {
    const PtxInstruction *instruction;
    Operand *operands;
    uint32_t operand_count;
    Slot carry;        // a predicate slot for the carry flag
    const void *extra; // whatever the handler's chooser prepared
} OpDetail;

enum { OP_SLOTS = 5 };

struct Op {
    Handler *run;
    Slot slots[OP_SLOTS]; // of the first operands
    Slot guard;
    Handler *unguarded; // what `run` calls if there is a guard
    const OpDetail *detail;
    union {
        const Op *target;                // of a branch
        const struct AccessSite *access; // of a memory instruction
    };
    int64_t offset; // added to a memory instruction's address
};

ALWAYS_INLINE void *slot_data(const Registers *registers, Slot slot)
{
    return registers->banks[slot % BANK_COUNT] + slot;
}

// One lane of any operand; a predicate reads as 0 or 1.
ALWAYS_INLINE uint64_t operand_get(const Registers *registers, const Operand *operand,
                                   unsigned lane)
{
    const void *data = slot_data(registers, operand->slot);
    if (operand->width == PTX_WIDTH_32)
        return ((const uint32_t *)data)[lane];
    if (operand->width == PTX_WIDTH_64)
        return ((const uint64_t *)data)[lane];
    return *(const LaneMask *)data >> lane & 1;
}

ALWAYS_INLINE void operand_set(const Registers *registers, const Operand *operand, unsigned lane,
                               uint64_t value)
{
    void *data = slot_data(registers, operand->slot);
    if (operand->width == PTX_WIDTH_32)
        ((uint32_t *)data)[lane] = (uint32_t)value;
    else if (operand->width == PTX_WIDTH_64)
        ((uint64_t *)data)[lane] = value;
    else
        copy_predicate(data, value & 1 ? ALL_LANES : 0, lane_bit(lane));
}
