// The bytes that a compiler adds to a load to make it a whole vector.
#pragma once

#include "ptx/module.h"

// Sets `padding` in the function's instructions.
void ptx_find_padding(PtxFunction *function);

// Whether a byte of memory lies in that part of the load, which is aligned to its size.
bool ptx_is_padding(const PtxInstruction *load, uint64_t offset);
