// The wording of launches that no device would take.
#include "check/shape.h"

static bool has_too_many_threads(Dim3 block)
{
    return exceeds(block, (Dim3){MOST_BLOCK_THREADS, MOST_BLOCK_THREADS, MOST_BLOCK_THREADS_Z}) ||
           dim3_volume(block) > MOST_BLOCK_THREADS;
}

static bool has_too_many_blocks(Dim3 grid)
{
    return exceeds(grid, (Dim3){MOST_GRID_BLOCKS_X, MOST_GRID_BLOCKS_YZ, MOST_GRID_BLOCKS_YZ});
}

bool shape_is_valid(Dim3 grid, Dim3 block)
{
    return !has_too_many_blocks(grid) && !has_too_many_threads(block) && dim3_volume(grid) &&
           dim3_volume(block);
}

CUresult shape_check(const char *name, Dim3 grid, Dim3 block)
{
    CUresult error = runtime_or_driver(RUNTIME_INVALID_CONFIGURATION, CUDA_ERROR_INVALID_VALUE);
    if (caller()->runtime >= 13) // which no longer checks this itself
        error = CUDA_ERROR_INVALID_VALUE;
    if (!grid.x || !grid.y || !grid.z)
        return mistake(error,
                       "skip the launch when there is no work, and round the number of blocks up: "
                       "(n + threads - 1) / threads",
                       "`%s` is launched with an empty grid of " DIM3_FORMAT " blocks", name,
                       DIM3_VALUES(grid));
    if (!block.x || !block.y || !block.z)
        return mistake(error, "give each dimension at least 1 thread; an unused one is 1, not 0",
                       "`%s` is launched with empty blocks of " DIM3_FORMAT " threads", name,
                       DIM3_VALUES(block));
    if (has_too_many_threads(block))
        return mistake(error,
                       "a block has at most 1024 threads in all, and 64 along z: use more blocks; "
                       "and mind that the grid comes first, then the block",
                       "`%s` is launched with blocks of " DIM3_FORMAT " threads, which is too many",
                       name, DIM3_VALUES(block));
    if (has_too_many_blocks(grid))
        return mistake(error,
                       "a grid has at most 2147483647 blocks along x and 65535 along y and z; a "
                       "negative count also ends up here",
                       "`%s` is launched with a grid of " DIM3_FORMAT " blocks, which is too many",
                       name, DIM3_VALUES(grid));
    return CUDA_SUCCESS;
}
