// What becomes of the value that a load or an atomic reads.
#pragma once

#include "ptx/flow.h"
#include "ptx/gates.h"

enum { PTX_MOST_USES = 8, PTX_MOST_CONDITIONS = 5 };

// A place where a loaded value starts to matter, for the lanes that reach `instruction` and
// meet all conditions. Their gates stand in its block, in order and not after it, and their
// registers keep their values until it.
typedef struct {
    const PtxInstruction *instruction;
    PtxCondition conditions[PTX_MOST_CONDITIONS];
    uint8_t condition_count;
} PtxUse;

typedef enum {
    PTX_USED,             // by every lane that loads it, or the analysis cannot tell
    PTX_UNUSED,           // nothing depends on it
    PTX_SEEDS_SWAP,       // it is the first guess of a compare-and-swap on the same address
    PTX_USED_UNDER_GUARD, // only at `uses`, which follow the load with no synchronization between
} PtxUsage;

typedef struct PtxLoadUse {
    PtxUsage usage;
    uint8_t use_count;
    const PtxUse *uses;
    // Of a vector that the compiler may have joined from a guarded read and others; or NULL.
    const struct PtxLoadUse *elements;
} PtxLoadUse;

// One for each instruction; meaningful for those that read memory into registers.
PtxLoadUse *ptx_load_uses(Arena *arena, const PtxFlow *flow);
