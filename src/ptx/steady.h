// Tells from a kernel's text alone that all threads of a block pass the same barriers.
#pragma once

#include "ptx/flow.h"
#include "ptx/references.h"

// True if no block barrier depends on anything that may differ between two threads of a block.
// Barriers in the functions that the kernel calls, and exits there, are not looked at.
bool ptx_has_steady_barriers(Arena *arena, const PtxFlow *flow, const PtxReferences *references);
