// Which kernel a handle of the driver's stands for.
#pragma once

#include "gpu/program.h"

// For a function's or a kernel's handle. NULL if the driver does not know it either.
GpuKernel *modules_find_kernel(void *handle);
