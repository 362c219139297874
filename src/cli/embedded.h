// CUDA source that a program holds in a string: finds the place in the program's own files.
#pragma once

#include <jansson.h>

#include "base/arena.h"

// Moves the frames of a completed finding that name a kept copy of such source to the line of the
// string, wherever that is certain.
void embedded_relocate(Arena *arena, json_t *finding);
