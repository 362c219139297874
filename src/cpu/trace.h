// --trace: shows each instruction of one thread, with the values that it reads and writes.
#pragma once

#include "cpu/state.h"

typedef struct Tracer {
    Dim3 block;
    uint32_t thread;
    const PtxLocation *location; // that was shown last
    const PtxInstruction *open;  // whose results are still to be shown
} Tracer;

// False unless a thread of this launch is to be traced. Flush the trace after the launch.
bool trace_begin(Tracer *tracer, const Launch *launch);

// Runs ops as warp_run's own loop does.
const Op *trace_run(Worker *worker, const Op *op);
