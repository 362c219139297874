// One row of words for each language.
#include "check/dialect.h"

#include "check/julia.h"
#include "ptx/julia.h"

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

static const Dialect julia = {
    .block_barrier = "sync_threads()",
    .warp_barrier = "sync_warp()",
    .fence = "threadfence()",
    .atomic = "CUDA.@atomic",
    .wider_atomic = "CUDA.@atomic",
    .shared_array = "CuStaticSharedArray or CuDynamicSharedArray",
    .dynamic_size = "the shmem keyword of @cuda",
    .dynamic_offset = "pass it as the offset argument, CuDynamicSharedArray(T, dims, ",
    .after_offset = ")",
    .allocate = "CuArray",
    .clear = "CUDA.zeros or fill!",
    .is_runtime_state = julia_is_runtime_state,
    .note_exit = julia_note_exit,
};

static const Dialect kernel_abstractions = {
    .block_barrier = "@synchronize",
    .warp_barrier = "CUDA.sync_warp()",
    .fence = "CUDA.threadfence()",
    .atomic = "KernelAbstractions.@atomic",
    .wider_atomic = "KernelAbstractions.@atomic",
    .shared_array = "@localmem",
    .dynamic_size = "the shmem keyword of @cuda",
    .dynamic_offset = "pass it as the offset argument, CuDynamicSharedArray(T, dims, ",
    .after_offset = ")",
    .allocate = "KernelAbstractions.allocate",
    .clear = "KernelAbstractions.zeros or fill!",
    .is_runtime_state = julia_is_runtime_state,
    .note_exit = julia_note_exit,
};

static const Dialect chapel = {
    .block_barrier = "syncThreads()",
    .warp_barrier = "syncWarp()",
    .fence = "a fence (__threadfence, by way of extern C)",
    .atomic = "gpuAtomicAdd",
    .wider_atomic = "gpuAtomicAdd",
    .shared_array = "createSharedArray",
    .dynamic_size = "createSharedArray has a fixed size instead",
    .dynamic_offset = "use one buffer, and start it at byte ",
    .after_offset = "",
    .allocate = "allocating on here.gpus[0]",
    .clear = "an initializer",
};

const Dialect *dialect_of(const PtxFunction *kernel)
{
    switch (kernel->module->language) {
    case PTX_FROM_JULIA:
        return ptx_is_kernel_abstraction(kernel->name) ? &kernel_abstractions : &julia;
    case PTX_FROM_CHAPEL:
        return &chapel;
    default:
        return &cuda;
    }
}

bool dialect_is_runtime_state(const Inquiry *inquiry, const Object *object)
{
    const Dialect *dialect = dialect_of(inquiry->kernel);
    return dialect->is_runtime_state && dialect->is_runtime_state(inquiry, object);
}
