// One row of words for each language.
#include "check/dialect.h"

#include <fnmatch.h>

#include "base/settings.h"
#include "check/julia.h"
#include "ptx/julia.h"

// The words for device code, whatever the host's language.
#define CUDA_C_KERNELS                                                                           \
    .block_barrier = "__syncthreads()", .warp_barrier = "__syncwarp()",                          \
    .fence = "__threadfence()", .atomic = "atomicAdd",                                           \
    .wider_atomic = "atomicAdd instead of atomicAdd_block, or cuda::thread_scope_device",        \
    .shared_array = "__shared__",                                                                \
    .dynamic_offset = "declare one extern __shared__ buffer, and point it at (char *)buffer + ", \
    .after_offset = ""

static const Dialect cuda = {
    CUDA_C_KERNELS,           .dynamic_size = "the third value between <<< and >>>",
    .allocate = "cudaMalloc", .clear = "cudaMemset",
    .is_host_cxx = true,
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

static const Dialect numba = {
    .block_barrier = "cuda.syncthreads()",
    .warp_barrier = "cuda.syncwarp()",
    .fence = "cuda.threadfence()",
    .atomic = "cuda.atomic.add",
    .wider_atomic = "cuda.atomic.add",
    .shared_array = "cuda.shared.array",
    .dynamic_size = "the fourth value in kernel[blocks, threads, stream, bytes]",
    .dynamic_offset = "slice it, as in cuda.shared.array(0, dtype)[",
    .after_offset = "//itemsize:]",
    .allocate = "cuda.device_array",
    .clear = "array[:] = 0",
    .guard = "check the index against the array's shape before the access, as in `if i < a.size:`; "
             "a grid that is rounded up has spare threads",
};

static const Dialect triton = {
    .block_barrier = "tl.debug_barrier()",
    .warp_barrier = "tl.debug_barrier()",
    .fence = "an atomic with sem=\"acq_rel\"",
    .atomic = "tl.atomic_add",
    .wider_atomic = "scope=\"gpu\"",
    .shared_array = "Triton does so itself",
    .dynamic_size = "Triton computes it",
    .dynamic_offset = "the compiler should have placed it at byte ",
    .after_offset = "",
    .allocate = "torch.empty",
    .clear = "torch.zeros",
    .guard = "give tl.load and tl.store a mask, as in `mask=offsets < n`, since a block is rounded "
             "up to a power of two; if there is one, check its bound, and that the strides are the "
             "tensor's own",
};

static const Dialect cupy = {
    CUDA_C_KERNELS,
    .dynamic_size = "the shared_mem argument of the launch",
    .allocate = "cupy.empty",
    .clear = "cupy.zeros",
    .guard = "check the index against the array's size before the access, and that the dtype of "
             "each argument is the type that the kernel declares; a raw pointer ignores the "
             "strides of a view",
};

static const Dialect pycuda = {
    CUDA_C_KERNELS,
    .dynamic_size = "the shared argument of the launch",
    .allocate = "gpuarray.empty or mem_alloc",
    .clear = "gpuarray.zeros",
};

static const Dialect cuda_core = {
    CUDA_C_KERNELS,
    .dynamic_size = "shmem_size of the LaunchConfig",
    .allocate = "Device.allocate",
    .clear = "Buffer.fill",
};

const Dialect *dialect_of(const PtxFunction *kernel)
{
    switch (kernel->module->language) {
    case PTX_FROM_JULIA:
        return ptx_is_kernel_abstraction(kernel->name) ? &kernel_abstractions : &julia;
    case PTX_FROM_NUMBA:
        return &numba;
    case PTX_FROM_TRITON:
        return &triton;
    case PTX_FROM_CUPY:
        return &cupy;
    case PTX_FROM_PYCUDA:
        return &pycuda;
    case PTX_FROM_CUDA_CORE:
        return &cuda_core;
    case PTX_FROM_CHAPEL:
        return &chapel;
    default:
        return &cuda;
    }
}

// CuPy's `nonzero` and `partition` rely on lockstep warps, and its `label` joins trees without
// locks. They take its arrays by value, unlike a kernel of the user's that has such a name.
bool dialect_races_by_design(const PtxFunction *kernel)
{
    static const char known[] =
        "@(cupy_nonzero_kernel_incomplete_scan|?(arg)partition_?(merge_)kernel|"
        "cupyx_scipy_ndimage_label_@(connect|count))";
    return kernel->module->language == PTX_FROM_CUPY && !settings()->strict &&
           kernel->parameter_count && kernel->parameters[0]->size > sizeof(uint64_t) &&
           fnmatch(known, kernel->name, FNM_EXTMATCH) == 0;
}

bool dialect_is_runtime_state(const Inquiry *inquiry, const Object *object)
{
    const Dialect *dialect = dialect_of(inquiry->kernel);
    return dialect->is_runtime_state && dialect->is_runtime_state(inquiry, object);
}
