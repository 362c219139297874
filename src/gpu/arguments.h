// The arguments of a launch.
#pragma once

#include "gpu/engine.h"
#include "gpu/program.h"

// A launch into a stream, as the driver's calls describe it.
typedef struct {
    void *function;
    const CUlaunchConfig *config;
    void **arguments, **extra;
} GpuLaunch;

// Fills the kernel's `parameter_size` bytes. False if the arguments are missing, which the driver
// is about to say.
bool arguments_pack(uint8_t *bytes, const PtxFunction *kernel, const GpuLaunch *launch);

// A bit for each of the kernel's pointers into an allocation that the launch does not write.
uint32_t arguments_find_quiet(const GpuKernel *kernel, const GpuLaunch *launch);
