// Room on the threads' stacks for the larger frames of checked code. Safe under threads.
#pragma once

#include "gpu/program.h"

// Before a launch into `stream`, which is NULL for a graph's node. `kernel` is NULL for a graph.
void stacks_provide(const GpuKernel *kernel, CUstream stream);

// Whether a kernel has run whose stack the driver cannot size.
bool stacks_may_overflow(void);

// A context has ended, and its limit with it.
void stacks_leave(void);
