// The runtime's cudaDeviceProp, whose layout differs between CUDA 11, 12 and 13.
#pragma once

#include "api/call.h"

// In the layout of the runtime that was called.
CUresult properties_get(void *properties, int device);
