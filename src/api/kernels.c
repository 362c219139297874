// Calls that ask about kernels, set their attributes, and compute occupancy.
#include <string.h>

#include "api/call.h"
#include "device/kernel.h"
#include "device/launch.h"

static CUresult get_handle(Handle *handle, const Kernel *kernel)
{
    *handle = kernel->handle;
    return CUDA_SUCCESS;
}

static CUresult get_module(Handle *module, const Kernel *kernel)
{
    *module = kernel->module->handle;
    return CUDA_SUCCESS;
}

static CUresult get_name(const char **name, const Kernel *kernel)
{
    *name = kernel->name;
    return CUDA_SUCCESS;
}

static CUresult is_loaded(CUfunctionLoadingState *state, const Kernel *kernel)
{
    *state = kernel->functions[context_current()->device] ? CU_FUNCTION_LOADING_STATE_LOADED
                                                          : CU_FUNCTION_LOADING_STATE_UNLOADED;
    return CUDA_SUCCESS;
}

static CUresult load(Kernel *kernel)
{
    const PtxKernel *reach;
    return kernel_reach(kernel, &reach);
}

// These calls name a device, and need no current context.
static CUresult get_attribute_on(int *value, CUfunction_attribute attribute, Kernel *kernel,
                                 int device)
{
    TRY(context_push_for(device, context_current()));
    CUresult error = kernel_get_attribute(value, attribute, kernel);
    context_pop();
    return error;
}

static CUresult set_attribute_on(CUfunction_attribute attribute, int value, Kernel *kernel,
                                 int device)
{
    TRY(context_push_for(device, context_current()));
    CUresult error = kernel_set_attribute(kernel, attribute, value, device);
    context_pop();
    return error;
}

// The driver's function belongs to one context, which need not be the current one.
static CUresult set_attribute(Kernel *kernel, CUfunction_attribute attribute, int value)
{
    return kernel_set_attribute(kernel, attribute, value,
                                caller()->runtime ? context_current()->device : EVERY_DEVICE);
}

static CUresult get_attributes(struct cudaFuncAttributes *result, Kernel *kernel)
{
    const PtxKernel *reach;
    TRY(kernel_reach(kernel, &reach));
#define VALUE(name) kernel_attribute(kernel, reach, CU_FUNC_ATTRIBUTE_##name)
    struct cudaFuncAttributes all = {
        .sharedSizeBytes = (size_t)VALUE(SHARED_SIZE_BYTES),
        .constSizeBytes = (size_t)VALUE(CONST_SIZE_BYTES),
        .localSizeBytes = (size_t)VALUE(LOCAL_SIZE_BYTES),
        .maxThreadsPerBlock = VALUE(MAX_THREADS_PER_BLOCK),
        .numRegs = VALUE(NUM_REGS),
        .ptxVersion = VALUE(PTX_VERSION),
        .binaryVersion = VALUE(BINARY_VERSION),
        .maxDynamicSharedSizeBytes = VALUE(MAX_DYNAMIC_SHARED_SIZE_BYTES),
        .preferredShmemCarveout = VALUE(PREFERRED_SHARED_MEMORY_CARVEOUT),
        .clusterDimMustBeSet = VALUE(CLUSTER_SIZE_MUST_BE_SET),
        .requiredClusterWidth = VALUE(REQUIRED_CLUSTER_WIDTH),
        .requiredClusterHeight = VALUE(REQUIRED_CLUSTER_HEIGHT),
        .requiredClusterDepth = VALUE(REQUIRED_CLUSTER_DEPTH),
        .clusterSchedulingPolicyPreference = VALUE(CLUSTER_SCHEDULING_POLICY_PREFERENCE),
        .nonPortableClusterSizeAllowed = VALUE(NON_PORTABLE_CLUSTER_SIZE_ALLOWED),
    };
#undef VALUE
    // The struct grew twice, and the runtime's minor version is not known.
    size_t size = caller()->runtime == 11   ? offsetof(typeof(all), clusterDimMustBeSet)
                  : caller()->runtime == 12 ? offsetof(typeof(all), reserved)
                                            : sizeof all;
    memcpy(result, &all, size);
    return CUDA_SUCCESS;
}

// The block size that keeps most threads resident; the largest, of several that do.
static CUresult best_block_size(int *grid, int *block, Kernel *kernel, CUoccupancyB2DSize size_for,
                                size_t shared_size, int limit)
{
    int most, best_blocks = 0;
    TRY(kernel_get_attribute(&most, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kernel));
    most = limit > 0 ? LESSER(limit, most) : most;
    *block = 0;
    for (int threads = most, blocks; threads > 0; threads = (threads - 1) / 32 * 32) {
        TRY(kernel_occupancy(&blocks, kernel, threads, size_for ? size_for(threads) : shared_size));
        if (blocks * threads > best_blocks * *block) {
            best_blocks = blocks;
            *block = threads;
        }
    }
    *grid = best_blocks * (int)LIMIT(MULTIPROCESSOR_COUNT);
    return CUDA_SUCCESS;
}

static CUresult available_shared_size(size_t *size, Kernel *kernel, int wanted_blocks, int threads)
{
    int blocks;
    TRY(kernel_occupancy(&blocks, kernel, threads, 0));
    if (wanted_blocks <= 0 || blocks < wanted_blocks)
        return CUDA_ERROR_INVALID_VALUE;
    *size = 0;
    for (size_t step = 1 << 18; step; step /= 2) {
        TRY(kernel_occupancy(&blocks, kernel, threads, *size + step));
        *size += blocks >= wanted_blocks ? step : 0;
    }
    return CUDA_SUCCESS;
}

static CUresult largest_cluster(int *size, Kernel *kernel)
{
    const PtxKernel *reach;
    TRY(kernel_reach(kernel, &reach));
    *size = (int)kernel_largest_cluster(kernel, reach);
    return CUDA_SUCCESS;
}

// The runtime's configuration is laid out like the driver's, on a little-endian machine.
static CUresult resident_clusters(int *count, Kernel *kernel, const CUlaunchConfig *given)
{
    const PtxKernel *reach;
    TRY(kernel_reach(kernel, &reach));
    LaunchRequest request = {.cluster = reach->functions[0]->required_cluster};
    launch_add_attributes(&request, given->attrs, given->numAttrs);
    int blocks, threads = (int)(given->blockDimX * given->blockDimY * given->blockDimZ);
    TRY(kernel_occupancy(&blocks, kernel, threads, given->sharedMemBytes));
    uint64_t cluster = GREATER(dim3_volume(request.cluster), 1);
    *count = (int)((uint64_t)blocks * LIMIT(MULTIPROCESSOR_COUNT) / cluster);
    return CUDA_SUCCESS;
}

const Call kernel_calls[] = {
    CALL("__cudaGetKernel cudaGetKernel cudaGetFuncBySymbol cuKernelGetFunction", "ok", get_handle,
         NEEDS_NOTHING),
    CALL("cuFuncGetModule cuKernelGetLibrary", "ok", get_module, NEEDS_HEALTH),
    CALL("cuFuncGetName cuKernelGetName cudaFuncGetName", "ok", get_name, NEEDS_HEALTH),
    CALL("cuFuncGetParamInfo cuKernelGetParamInfo cudaFuncGetParamInfo", "k.o", kernel_parameter),
    CALL("cuFuncIsLoaded", "ok", is_loaded),
    CALL("cuFuncLoad", "k", load),
    CALL("cuFuncGetAttribute", "o.k", kernel_get_attribute),
    CALL("cuKernelGetAttribute", "o.kD", get_attribute_on, NEEDS_HEALTH),
    CALL("cudaFuncGetAttributes", "ok", get_attributes),
    CALL("cuFuncSetAttribute cudaFuncSetAttribute", "k", set_attribute),
    CALL("cudaKernelSetAttributeForDevice", "k..d", kernel_set_attribute),
    CALL("cuKernelSetAttribute", "..kd", set_attribute_on, NEEDS_HEALTH),
    CALL("cuFuncSetCacheConfig cuKernelSetCacheConfig cudaFuncSetCacheConfig "
         "cuFuncSetSharedMemConfig cudaFuncSetSharedMemConfig",
         "k", accept_hint, NEEDS_HEALTH),
    CALL("cuOccupancyMaxActiveBlocksPerMultiprocessor "
         "cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags "
         "cudaOccupancyMaxActiveBlocksPerMultiprocessor "
         "cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
         "ok", kernel_occupancy),
    CALL("cuOccupancyMaxPotentialBlockSize cuOccupancyMaxPotentialBlockSizeWithFlags", "ook",
         best_block_size),
    CALL("cuOccupancyAvailableDynamicSMemPerBlock cudaOccupancyAvailableDynamicSMemPerBlock", "ok",
         available_shared_size),
    CALL("cuOccupancyMaxPotentialClusterSize cudaOccupancyMaxPotentialClusterSize", "ok",
         largest_cluster),
    CALL("cuOccupancyMaxActiveClusters cudaOccupancyMaxActiveClusters", "oko", resident_clusters),
    {0},
};
