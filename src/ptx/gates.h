// A gate is an instruction that heeds one of its inputs only if another lets it: one with a
// guard, a selection, or what && and || become.
#pragma once

#include "ptx/references.h"

// Register `index` is true or not zero where `gate` reads it; the opposite if `negated`.
typedef struct {
    const PtxInstruction *gate;
    uint32_t index;
    bool negated;
} PtxCondition;

// Whether `reader` is a gate for register `input`, which comes from `load`, and on what condition.
bool ptx_is_gate(const PtxReferences *references, const PtxInstruction *load,
                 const PtxInstruction *reader, uint32_t input, PtxCondition *condition);

// Whether a register may depend on a speculated load from `first` on in the text.
bool ptx_follows_loads_from(const PtxReferences *references, uint32_t index,
                            const PtxInstruction *first);
