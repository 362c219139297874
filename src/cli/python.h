// What the launcher does for Python programs.
#pragma once

#include <jansson.h>

#include "base/arena.h"

// Makes every interpreter run python/sitecustomize.py as it starts. `cache` may be NULL.
void python_prepare(Arena *arena, const char *libraries, const char *cache);

// Removes what the pytest plugin has left.
void python_finish(void);

// Saves a finding as text, in the file that is named by `prefix` and `number`. The pytest plugin
// collects these. One that is there already stays.
void python_save_finding(const char *prefix, unsigned number, const json_t *finding);

// The name in Python of a function that Numba has mangled; NULL for any other.
const char *python_function_name(Arena *arena, const char *name);
