// The sizes of grids and blocks that every device allows.
#pragma once

#include "check/caller.h"

enum {
    MOST_BLOCK_THREADS = 1024, // in all, and along x or y
    MOST_BLOCK_THREADS_Z = 64,
    MOST_GRID_BLOCKS_X = INT32_MAX,
    MOST_GRID_BLOCKS_YZ = 65535,
};

#define DIM3_FORMAT "(%u,%u,%u)"
#define DIM3_VALUES(size) (size).x, (size).y, (size).z

static inline bool exceeds(Dim3 size, Dim3 most)
{
    return size.x > most.x || size.y > most.y || size.z > most.z;
}

bool shape_is_valid(Dim3 grid, Dim3 block);

// Reports a launch of the kernel `name` that is outside them.
CUresult shape_check(const char *name, Dim3 grid, Dim3 block);
