// Sees where a kernel declares a dynamic shared array. CUDA.jl makes all such arrays of one symbol,
// but compares the end of each with %dynamic_smem_size.
#pragma once

#include "cpu/state.h"

// The operand that such a comparison holds against that size, or NULL for any other instruction.
// The array ends at its value plus `*excess`.
const PtxOperand *declaration_bound(const PtxInstruction *instruction, int64_t *excess);

// Before such a comparison. The op's slots are the operand and its width, its offset the excess.
Handler declaration_note;
