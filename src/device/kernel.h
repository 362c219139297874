// A kernel's attributes, and how many of its blocks fit on the device.
#pragma once

#include "device/module.h"

CUresult kernel_get_attribute(int *value, CUfunction_attribute attribute, Kernel *kernel);
CUresult kernel_set_attribute(Kernel *kernel, CUfunction_attribute attribute, int value,
                              int device);

// The same for a kernel whose function is known.
int kernel_attribute(const Kernel *kernel, const PtxKernel *reach, CUfunction_attribute attribute);

uint32_t kernel_largest_cluster(const Kernel *kernel, const PtxKernel *reach); // in blocks

CUresult kernel_parameter(Kernel *kernel, size_t index, size_t *offset, size_t *size);

// Blocks per multiprocessor.
CUresult kernel_occupancy(int *blocks, Kernel *kernel, int threads, size_t dynamic_shared_size);
