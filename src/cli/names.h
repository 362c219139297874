// Turns mangled names into those that the user wrote. Results may be the argument itself.
#pragma once

#include "base/arena.h"

// Without parameters or a return type. NULL for NULL.
const char *demangle(Arena *arena, const char *name);

// Demangles each name between backquotes. NULL for NULL.
const char *demangle_quoted(Arena *arena, const char *text);
