// What the launcher does for the GPU engine.
#pragma once

#include "cli/reporter.h"

// Finds the real driver and names it in the environment. Complains and returns false if the engine
// cannot run.
bool gpu_is_usable(const Settings *chosen);

// Keeps compiled kernels in `cache`, which may be NULL, and notes the checks that the engine lacks.
void gpu_prepare(Arena *arena, Reporter *reporter, const Settings *chosen, const char *cache);
