// The calling thread's Python stack, in a process that runs CPython.
#pragma once

#include "base/arena.h"

typedef struct {
    const void *function, *file; // Python strings, valid until the frame returns
    uint32_t line;
} PythonFrame;

// Fills in up to `most` frames, innermost first, and returns how many. There are none without an
// interpreter, in one of an unknown version, or in a thread that runs no Python code.
size_t python_frames(PythonFrame *frames, size_t most);

uint64_t python_hash_frame(PythonFrame frame, uint64_t seed);
const char *python_text(Arena *arena, const void *string); // in the file system's bytes

// An address in the interpreter's own code.
uintptr_t python_interpreter(void);
