// Chapel's names for the kernels that it makes of loops.
#pragma once

#include "base/arena.h"

// "the loop at Stencil.chpl:12", or NULL if `name` is no such kernel.
const char *chapel_function_name(Arena *arena, const char *name);
