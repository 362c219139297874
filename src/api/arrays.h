// What the calls about arrays and about textures share.
#pragma once

#include "api/call.h"
#include "device/array.h"

// From the runtime's description of an element to the driver's.
CUresult channels_read(CUarray_format *format, unsigned *count, struct cudaChannelFormatDesc given);
