// The sizes of grids and blocks that every device allows.
#pragma once

#include "device/caller.h"

#define DIM3_FORMAT "(%u,%u,%u)"
#define DIM3_VALUES(size) (size).x, (size).y, (size).z

static inline bool exceeds(Dim3 size, Dim3 most)
{
    return size.x > most.x || size.y > most.y || size.z > most.z;
}

// Reports a launch of the kernel `name` that is outside them.
CUresult shape_check(const char *name, Dim3 grid, Dim3 block);
