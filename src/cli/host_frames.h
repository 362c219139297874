// The part of a host stack that is the user's business.
#pragma once

#include "cli/symbols.h"

// Leaves out warpsan (all in the folder `libraries`), the C library, and the code that a CUDA
// compiler puts between a launch and the runtime. `kernel` is a demangled name, or NULL.
SourceFrames host_frames(Symbols *symbols, Arena *arena, const HostStack *stack,
                         const char *libraries, const char *kernel);
