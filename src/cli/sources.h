// Source files, as far as they can be found on this machine.
#pragma once

#include <jansson.h>

#include "base/arena.h"

// With its folder made absolute and free of `..`, if that folder exists.
const char *source_tidy_path(Arena *arena, const char *path);

// Whether a file belongs to the CUDA toolkit or the system rather than to the user.
bool source_is_library(Arena *arena, const char *path);

// {"first_line", "lines"} around `line`; NULL if the file is gone or has no such line.
json_t *source_excerpt(const char *path, json_int_t line);
