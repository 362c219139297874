// What the launcher does for Julia: the environment for CUDA.jl, and Julia's names.
#pragma once

#include "base/arena.h"

// `cache` is the folder for private caches, or NULL.
void julia_prepare_environment(Arena *arena, const char *cache);

// The name that a kernel or device function has in the source. NULL if `name` is not from Julia, or
// needs no more than demangling.
const char *julia_function_name(Arena *arena, const char *name);
