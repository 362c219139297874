// --capture and --dump-ptx on the GPU engine. A launch that is captured is waited for.
#pragma once

#include "gpu/engine.h"
#include "gpu/program.h"
#include "reproducer/snapshot.h"

// A launch into a stream, as the driver's calls describe it.
typedef struct {
    void *function;
    const CUlaunchConfig *config;
    void **arguments, **extra;
} GpuLaunch;

// NULL unless it is to be captured. Otherwise capture_after has to follow.
Snapshot *capture_before(const GpuKernel *kernel, const GpuLaunch *launch);
void capture_after(Snapshot *snapshot, const GpuLaunch *launch);
