// What becomes of the value that a load or an atomic reads.
#pragma once

#include "ptx/flow.h"

// A place where a loaded value starts to matter, for the lanes that reach `instruction` with
// `predicate` true (false if `negated`). The predicate may be PTX_UNGUARDED.
typedef struct {
    const PtxInstruction *instruction;
    int32_t predicate;
    bool negated;
} PtxUse;

enum { PTX_MOST_USES = 8 };

typedef enum {
    PTX_USED,             // by every lane that loads it, or the analysis cannot tell
    PTX_UNUSED,           // nothing depends on it
    PTX_SEEDS_SWAP,       // it is the first guess of a compare-and-swap on the same address
    PTX_USED_UNDER_GUARD, // only at `uses`, which follow the load with no synchronization between
} PtxUsage;

typedef struct {
    PtxUsage usage;
    PtxUse uses[PTX_MOST_USES];
    uint8_t use_count;
} PtxLoadUse;

// One for each instruction; meaningful for those that read memory into registers.
PtxLoadUse *ptx_load_uses(Arena *arena, const PtxFlow *flow);
