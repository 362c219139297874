// The phases of a function: what a thread can do from some instruction until its whole block meets
// at a barrier.
#pragma once

#include "ptx/flow.h"

bool ptx_is_barrier(const PtxInstruction *instruction);       // bar or barrier, in any form
bool ptx_is_block_barrier(const PtxInstruction *instruction); // one without a count of threads
bool ptx_is_aligned_barrier(const PtxInstruction *barrier);   // all must come to this very one

typedef struct {
    uint32_t *instructions, count; // of the latest phase, in no order; some may be there twice
    const PtxFlow *flow;
    uint32_t *pending, *search_of, searches;
} PtxPhases;

PtxPhases ptx_phases(Arena *arena, const PtxFlow *flow);

// `start` is reachable.
void ptx_find_phase(PtxPhases *phases, uint32_t start);
