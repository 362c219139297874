// What a function's text alone shows about the values in its registers.
#pragma once

#include "ptx/references.h"

// Whether its results follow from its operands, and it does nothing else.
bool ptx_only_computes(const PtxInstruction *instruction);

// Whether `a` equals `b` plus `distance`.
bool ptx_same_value(const PtxReferences *references, const PtxOperand *a, const PtxOperand *b,
                    uint64_t distance);

// Whether it reads memory that a compiler knows to be there, and so may read in threads that do not
// ask for it: a fixed place in a variable, or in what a function takes by reference.
bool ptx_may_be_speculated(const PtxReferences *references, const PtxInstruction *instruction);
