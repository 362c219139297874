// Gives host addresses their functions and source lines, from the files that they were loaded from.
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "report/host_stack.h"

typedef struct {
    const char *function; // demangled, or NULL
    const char *file;     // NULL without debug information
    uint32_t line;
    HostFrame place;
} SourceFrame;

typedef LIST(SourceFrame) SourceFrames;

// A zeroed one is ready. A file is opened when a finding first needs it.
typedef struct {
    Map modules;
} Symbols;

// Appends the frames at one address, innermost first: several where calls were inlined.
void symbols_resolve(Symbols *symbols, Arena *arena, HostFrame place, SourceFrames *frames);
void symbols_release(Symbols *symbols);
