// The inside of a host stack, in a form that keeps its meaning after the process has gone.
#pragma once

#include "report/finding.h"

enum { MAX_HOST_FRAMES = 48 };

typedef struct {
    const char *module;          // absolute path; NULL for code that is in no file
    uint64_t address;            // as linked; inside the call or the faulting instruction
    const char *function, *file; // of a frame of an interpreter's, which has no address
    uint32_t line;
} HostFrame;

struct HostStack {
    size_t count;
    HostFrame frames[]; // innermost first; the launcher leaves out warpsan's own
};
