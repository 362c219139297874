// What the launcher does for the GPU engine.
#pragma once

#include "base/arena.h"
#include "base/settings.h"

// Finds the real driver and names it in the environment. Complains and returns false if the engine
// cannot run.
bool gpu_is_usable(const Settings *chosen);

// Keeps compiled kernels in `cache`, which may be NULL.
void gpu_prepare(Arena *arena, const char *cache);
