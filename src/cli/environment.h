// Makes the environment that brings warpsan into the program and all its children.
#pragma once

#include "base/arena.h"
#include "base/settings.h"

// The folder of warpsan's libraries, found from where the command itself is. Complains and returns
// NULL if it is not usable.
const char *environment_find_libraries(Arena *arena);

void environment_prepare(Arena *arena, const char *libraries, const Settings *chosen);
