// The Julia source lines behind a native stack, in a process that runs Julia.
#pragma once

#include "base/base.h"

typedef struct {
    const char *function, *file;
    uint32_t line;
} JuliaFrame;

// The top-level statement that is running, which no native frame shows. Its file is NULL if the
// process does not run Julia.
JuliaFrame julia_statement(void);

// Fills in up to `most` frames, innermost first, for the calls that return to `returns`, and
// returns how many. Those of Julia's Base are left out. Their names live as long as the process.
size_t julia_frames(const uintptr_t *returns, size_t count, JuliaFrame *frames, size_t most);
