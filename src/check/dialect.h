// How the user's language spells what a report tells them to write.
#pragma once

#include "ptx/module.h"

typedef struct {
    const char *block_barrier, *warp_barrier, *fence;
    const char *atomic, *wider_atomic;
    const char *shared_array;     // declaring one in a kernel
    const char *dynamic_size;     // where a launch gives the size of dynamic shared memory
    const char *dynamic_offset;   // how to start an array at a byte offset: text before the number
    const char *after_offset;     // and after it
    const char *allocate, *clear; // device memory
} Dialect;

const Dialect *dialect_of(const PtxFunction *kernel);
