// --capture and --dump-ptx on the GPU engine. A launch that is captured is waited for.
#pragma once

#include "gpu/arguments.h"
#include "reproducer/snapshot.h"

// NULL unless it is to be captured. Otherwise capture_after has to follow.
Snapshot *capture_before(const GpuKernel *kernel, const GpuLaunch *launch);
void capture_after(Snapshot *snapshot, const GpuLaunch *launch);
