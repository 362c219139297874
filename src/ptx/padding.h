// The bytes that a compiler adds to a load to make it a whole vector.
#pragma once

#include "ptx/module.h"

// Completes `unused_bytes` in the function's instructions, and sets `padding`.
void ptx_find_padding(PtxFunction *function);

// Whether the load, which is aligned to its size, uses none of these bytes of memory.
bool ptx_are_unused(const PtxInstruction *load, uint64_t offset, unsigned length);
