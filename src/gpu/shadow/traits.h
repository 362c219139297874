// What a kernel's text says about how far the checks on the device can follow it.
#pragma once

#include "ptx/module.h"

// A signal is anything but a barrier of a whole block or a warp that can order two threads.
typedef struct {
    bool defines_shared_unseen, defines_global_unseen; // by writes that are not followed
    bool has_barriers, has_counted_barriers, calls;
    bool has_unequal_times; // some threads may pass a barrier that does not count for the others
    bool has_signals, has_wide_signals; // the second reach beyond the block
    bool has_wide_fences;               // which make signals only together with a flag
    bool has_children;                  // its module launches kernels from the device
    bool has_open_depth;                // it recurses, or calls through a pointer
    bool uses_heap;
    bool is_unshadowed; // it gets only the memory check, since it races by design
    unsigned shared_arrays, dynamic_arrays;
} Traits;

// Of the kernel and all that it calls, whose bodies parse.
Traits traits_of(const PtxFunction *kernel);

// Whether lanes seem to pass data through volatile shared memory with nothing to order them. ptxas
// lets a lane that calls the race or init check yield, and the others then run ahead.
bool counts_on_lockstep(const PtxFunction *function);

enum { MATRIX_ROWS = 8 }; // in the only shape of ldmatrix and stmatrix that is checked

// Whether the checks see the instruction's accesses to shared and global memory.
bool is_followed(const PtxInstruction *instruction);

// Whether a signal may order `access` before a later one: in the same block, with no block barrier
// between them, or in another block.
bool may_be_ordered_in_block(const Traits *traits, const PtxInstruction *access);
bool may_be_ordered_across_blocks(const Traits *traits, const PtxInstruction *access);
