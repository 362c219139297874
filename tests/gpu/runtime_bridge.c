// As much of CUDA's runtime as it takes to run the cases on the GPU engine without a GPU. Like
// NVIDIA's, it turns modules, memory and launches into calls of the driver, which is the GPU
// engine. All other calls go straight to the runtime of the pretended GPU.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/list.h"
#include "base/map.h"
#include "base/settings.h"
#include "entry/entry.h"
#include "gpu/records.h"

enum { NOT_BRIDGED = -1 };

typedef uint64_t Dispatch(uint32_t number, uint64_t *words, const void *from, void *result);
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the linker's names
Dispatch __wrap_call_dispatch, __real_call_dispatch;

static const char *const names[] = {
#define ENTRY(name) #name,
#include "runtime_entries.def"
#undef ENTRY
};

typedef struct {
    const char *name;
    CUdeviceptr *pointer;
} Managed;

typedef struct {
    const void *image;
    CUlibrary library;
    LIST(Managed) managed;
} Binary;

typedef struct {
    Binary *binary;
    const char *name;
} Symbol;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Map symbols; // by their address in the host program
static _Thread_local CUresult last_error;

static void start(void)
{
    CUcontext context = NULL;
    cuInit(0);
    cuCtxGetCurrent(&context);
    if (!context && cuDevicePrimaryCtxRetain(&context, 0) == CUDA_SUCCESS)
        cuCtxSetCurrent(context);
}

// The engine knows NVIDIA's managed variables by their device file, and has to be told of these.
static void load_binary(Binary *binary)
{
    pthread_mutex_lock(&lock);
    if (!binary->library &&
        cuLibraryLoadData(&binary->library, binary->image, 0, 0, 0, 0, 0, 0) == CUDA_SUCCESS) {
        FOR_EACH_ITEM(variable, &binary->managed) {
            size_t size;
            if (cuLibraryGetManaged(variable->pointer, &size, binary->library, variable->name))
                continue;
            records_lock();
            records_add_foreign(ALLOCATION_MANAGED, *variable->pointer, size, 0);
            records_unlock();
        }
    }
    pthread_mutex_unlock(&lock);
}

static const Symbol *load(uint64_t key)
{
    const Symbol *symbol = map_get(&symbols, key);
    if (symbol)
        load_binary(symbol->binary);
    return symbol;
}

static CUfunction function_of(uint64_t stub)
{
    const Symbol *symbol = load(stub);
    CUkernel kernel = (CUkernel)stub;
    if (symbol)
        cuLibraryGetKernel(&kernel, symbol->binary->library, symbol->name);
    return (CUfunction)kernel;
}

static CUdeviceptr address_of(uint64_t variable, size_t *size)
{
    const Symbol *symbol = load(variable);
    CUdeviceptr address = 0;
    if (symbol)
        cuLibraryGetGlobal(&address, size, symbol->binary->library, symbol->name);
    return address;
}

// The words of a launch hold each dim3 in two.
static CUresult launch(const uint64_t *w, bool is_cooperative)
{
    const uint32_t *grid = (const uint32_t *)(w + 1), *block = (const uint32_t *)(w + 3);
    if (is_cooperative)
        return cuLaunchCooperativeKernel(function_of(w[0]), grid[0], grid[1], grid[2], block[0],
                                         block[1], block[2], (unsigned)w[6], (CUstream)w[7],
                                         (void **)w[5]);
    return cuLaunchKernel(function_of(w[0]), grid[0], grid[1], grid[2], block[0], block[1],
                          block[2], (unsigned)w[6], (CUstream)w[7], (void **)w[5], NULL);
}

static CUresult copy(const uint64_t *w)
{
    if ((int)w[3] == cudaMemcpyHostToDevice)
        return cuMemcpyHtoD(w[0], (void *)w[1], w[2]);
    if ((int)w[3] == cudaMemcpyDeviceToHost)
        return cuMemcpyDtoH((void *)w[0], w[1], w[2]);
    return cuMemcpy(w[0], w[1], w[2]);
}

static CUresult copy_rows(const uint64_t *w)
{
    return cuMemcpy2DUnaligned(&(CUDA_MEMCPY2D){.dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                                                .dstDevice = w[0],
                                                .dstPitch = w[1],
                                                .srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                                                .srcDevice = w[2],
                                                .srcPitch = w[3],
                                                .WidthInBytes = w[4],
                                                .Height = w[5]});
}

static int copy_box(const struct cudaMemcpy3DParms *box)
{
    if (box->srcArray || box->dstArray)
        return NOT_BRIDGED;
    return (int)cuMemcpy3D(&(CUDA_MEMCPY3D){.srcXInBytes = box->srcPos.x,
                                            .srcY = box->srcPos.y,
                                            .srcZ = box->srcPos.z,
                                            .srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                                            .srcDevice = (CUdeviceptr)box->srcPtr.ptr,
                                            .srcPitch = box->srcPtr.pitch,
                                            .srcHeight = box->srcPtr.ysize,
                                            .dstXInBytes = box->dstPos.x,
                                            .dstY = box->dstPos.y,
                                            .dstZ = box->dstPos.z,
                                            .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                                            .dstDevice = (CUdeviceptr)box->dstPtr.ptr,
                                            .dstPitch = box->dstPtr.pitch,
                                            .dstHeight = box->dstPtr.ysize,
                                            .WidthInBytes = box->extent.width,
                                            .Height = box->extent.height,
                                            .Depth = box->extent.depth});
}

static CUresult allocate_box(struct cudaPitchedPtr *box, const struct cudaExtent *extent)
{
    *box = (struct cudaPitchedPtr){.xsize = extent->width, .ysize = extent->height};
    return cuMemAllocPitch((CUdeviceptr *)&box->ptr, &box->pitch, extent->width,
                           extent->height * extent->depth, 4);
}

static CUresult add_kernel_node(const uint64_t *w)
{
    const struct cudaKernelNodeParams *given = (const void *)w[4];
    CUDA_KERNEL_NODE_PARAMS node = {function_of((uint64_t)given->func),
                                    given->gridDim.x,
                                    given->gridDim.y,
                                    given->gridDim.z,
                                    given->blockDim.x,
                                    given->blockDim.y,
                                    given->blockDim.z,
                                    given->sharedMemBytes,
                                    given->kernelParams};
    return cuGraphAddKernelNode((void *)w[0], (CUgraph)w[1], (void *)w[2], w[3], &node);
}

#define BRIDGE(call, ...)        \
    if (strcmp(name, call) == 0) \
    return (int)(__VA_ARGS__)

static int call_driver(const char *name, uint64_t *w)
{
    CUdeviceptr *out = (CUdeviceptr *)w[0];
    size_t *out_size = (size_t *)w[0];
    BRIDGE("__cudaGetKernel", *(CUfunction *)out = function_of(w[1]), CUDA_SUCCESS);
    BRIDGE("__cudaLaunchKernel", launch(w, false));
    BRIDGE("cudaLaunchKernel", launch(w, false));
    BRIDGE("cudaLaunchCooperativeKernel", launch(w, true));
    BRIDGE("cudaLaunchKernelExC",
           cuLaunchKernelEx((void *)out, function_of(w[1]), (void **)w[2], 0));
    BRIDGE("__cudaLaunchKernel_ptsz", w[7] = w[7] ?: (uint64_t)CU_STREAM_PER_THREAD,
           launch(w, false));
    BRIDGE("cudaGraphAddKernelNode", add_kernel_node(w));
    BRIDGE("cudaMalloc", cuMemAlloc(out, w[1]));
    BRIDGE("cudaMallocPitch", cuMemAllocPitch(out, (size_t *)w[1], w[2], w[3], 4));
    BRIDGE("cudaMalloc3D", allocate_box((void *)out, (const void *)(w + REGISTER_WORDS)));
    BRIDGE("cudaMallocAsync", cuMemAllocAsync(out, w[1], (CUstream)w[2]));
    BRIDGE("cudaMallocManaged", cuMemAllocManaged(out, w[1], (unsigned)w[2]));
    BRIDGE("cudaMallocHost", cuMemAllocHost((void **)out, w[1]));
    BRIDGE("cudaHostAlloc", cuMemHostAlloc((void **)out, w[1], (unsigned)w[2]));
    BRIDGE("cudaHostRegister", cuMemHostRegister(out, w[1], (unsigned)w[2]));
    BRIDGE("cudaHostUnregister", cuMemHostUnregister(out));
    BRIDGE("cudaMemGetInfo", cuMemGetInfo(out_size, (size_t *)w[1]));
    BRIDGE("cudaFree", cuMemFree(w[0]));
    BRIDGE("cudaFreeAsync", cuMemFreeAsync(w[0], (CUstream)w[1]));
    BRIDGE("cudaFreeHost", cuMemFreeHost(out));
    BRIDGE("cudaMemcpy", copy(w));
    BRIDGE("cudaMemcpyAsync", cuMemcpyAsync(w[0], w[1], w[2], (CUstream)w[4]));
    BRIDGE("cudaMemcpyToSymbol", cuMemcpy(address_of(w[0], NULL) + w[3], w[1], w[2]));
    BRIDGE("cudaMemcpyToSymbolAsync",
           cuMemcpyAsync(address_of(w[0], NULL) + w[3], w[1], w[2], (CUstream)w[5]));
    BRIDGE("cudaMemcpyFromSymbol", cuMemcpy(w[0], address_of(w[1], NULL) + w[3], w[2]));
    BRIDGE("cudaGetSymbolAddress", *out = address_of(w[1], NULL), CUDA_SUCCESS);
    BRIDGE("cudaGetSymbolSize", address_of(w[1], out_size), CUDA_SUCCESS);
    BRIDGE("cudaMemset", cuMemsetD8(w[0], (uint8_t)w[1], w[2]));
    BRIDGE("cudaMemsetAsync", cuMemsetD8Async(w[0], (uint8_t)w[1], w[2], (CUstream)w[3]));
    BRIDGE("cudaMemset2D", cuMemsetD2D8(w[0], w[1], (uint8_t)w[2], w[3], w[4]));
    BRIDGE("cudaMemcpy2D", copy_rows(w));
    BRIDGE("cudaMemcpy3D", copy_box((const void *)w[0]));
    BRIDGE("cudaStreamSynchronize", cuStreamSynchronize((CUstream)w[0]));
    BRIDGE("cudaStreamQuery", cuStreamQuery((CUstream)w[0]));
    BRIDGE("cudaStreamWaitEvent", cuStreamWaitEvent((CUstream)w[0], (CUevent)w[1], (unsigned)w[2]));
    BRIDGE("cudaEventRecord", cuEventRecord((CUevent)w[0], (CUstream)w[1]));
    BRIDGE("cudaEventSynchronize", cuEventSynchronize((CUevent)w[0]));
    BRIDGE("cudaEventQuery", cuEventQuery((CUevent)w[0]));
    BRIDGE("cudaLaunchHostFunc", cuLaunchHostFunc((CUstream)w[0], (CUhostFn)w[1], (void *)w[2]));
    BRIDGE("cudaGraphLaunch", cuGraphLaunch((CUgraphExec)w[0], (CUstream)w[1]));
    BRIDGE("cudaDeviceSetLimit", cuCtxSetLimit((CUlimit)w[0], w[1]));
    BRIDGE("cudaDeviceGetLimit", cuCtxGetLimit((size_t *)w[0], (CUlimit)w[1]));
    BRIDGE("cudaDeviceSynchronize", cuCtxSynchronize());
    BRIDGE("cudaDeviceReset", cuDevicePrimaryCtxReset(0));
    return NOT_BRIDGED;
}

static uint64_t take_registration(const char *name, const uint64_t *words)
{
    if (strcmp(name, "__cudaRegisterFatBinary") == 0) {
        Binary *binary = NEW(Binary);
        binary->image = (const void *)words[0];
        return (uint64_t)binary;
    }
    if (strcmp(name, "__cudaRegisterFunction") == 0 || strcmp(name, "__cudaRegisterVar") == 0) {
        Symbol *symbol = NEW(Symbol);
        *symbol = (Symbol){(Binary *)words[0], (const char *)words[3]};
        map_put(&symbols, words[1], symbol);
    }
    if (strcmp(name, "__cudaRegisterManagedVar") == 0)
        LIST_ADD(&((Binary *)words[0])->managed, (Managed){(char *)words[3], (void *)words[1]});
    return 0;
}

uint64_t __wrap_call_dispatch(uint32_t number, uint64_t *words, const void *from, void *result)
{
    if (!(number >> ENTRY_INDEX_BITS))
        return __real_call_dispatch(number, words, from, result);
    const char *name = names[number & low_bits(ENTRY_INDEX_BITS)];
    if (strstr(name, "__cudaRegister") || strstr(name, "__cudaUnregister"))
        return take_registration(name, words);
    start();
    if (strcmp(name, "__cudaInitModule") == 0) {
        load_binary((Binary *)words[0]);
        return true;
    }
    int error = call_driver(name, words);
    if (error != NOT_BRIDGED)
        return error ? last_error = (CUresult)error : CUDA_SUCCESS;
    if (last_error && strcmp(name, "cudaGetLastError") == 0)
        return __atomic_exchange_n(&last_error, CUDA_SUCCESS, __ATOMIC_RELAXED);
    if (strcmp(name, "cudaFuncSetAttribute") == 0)
        words[0] = (uint64_t)function_of(words[0]);
    else if (strstr(name, "cudaOccupancy") || strcmp(name, "cudaFuncGetAttributes") == 0)
        words[1] = (uint64_t)function_of(words[1]);
    Dispatch *runtime = dlsym(dlopen(getenv(DRIVER_VARIABLE), RTLD_NOW), "pretended_runtime");
    return runtime(number, words, from, result);
}
