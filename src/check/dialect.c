// One row of words for each language.
#include "check/dialect.h"

static const Dialect cuda = {
    .block_barrier = "__syncthreads()",
    .warp_barrier = "__syncwarp()",
    .fence = "__threadfence()",
    .atomic = "atomicAdd",
    .wider_atomic = "atomicAdd instead of atomicAdd_block, or cuda::thread_scope_device",
    .shared_array = "__shared__",
    .dynamic_size = "the third value between <<< and >>>",
    .dynamic_offset = "declare one extern __shared__ buffer, and point it at (char *)buffer + ",
    .after_offset = "",
    .allocate = "cudaMalloc",
    .clear = "cudaMemset",
};

const Dialect *dialect_of(const PtxFunction *kernel)
{
    (void)kernel;
    return &cuda;
}
