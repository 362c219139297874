// The instructions whose result in each lane depends on that lane's operands alone.
#pragma once

#include "cpu/op.h"

// The handler for an instruction of the family PTX_COMPUTES, or NULL if this form is not supported.
// It may set `detail->extra` to something in `arena`. The handler finds its operands through the
// op's `slots` and `detail` alone, and allows a result to be the same register as an operand.
Handler *compute_choose(Arena *arena, OpDetail *detail);

// Finds the modifier that says how an atomic or a reduction combines two values. False, with
// nothing written, if it has none: an exchange and a compare-and-swap only replace one.
bool compute_find_reduction(const PtxInstruction *instruction, PtxModifier *operation);

// What atom, red and their bulk forms leave in memory: `operation` is the instruction's modifier,
// such as PTX_MOD_ADD, and `swap` is the last operand of a compare-and-swap. `type` has at most 64
// bits. `in_shared` matters because only shared memory keeps subnormal .f32 values.
uint64_t compute_atomic(PtxModifier operation, PtxType type, bool in_shared, uint64_t old,
                        uint64_t operand, uint64_t swap);
