// Makes valid and invalid CUDA calls and prints what they return; see README.md. Each scenario has a
// process of its own. Nothing here uses a destroyed handle, which may crash NVIDIA's driver.
#include <cuda.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cassert>
#include <cstdio>
#include <cstring>
#include <thread>

#define SHOW(...) printf("%lld\t%s\n", (long long)(__VA_ARGS__), #__VA_ARGS__)
#define LAUNCH(...) (cudaGetLastError(), __VA_ARGS__, printf("%d\t%s\n", cudaGetLastError(), #__VA_ARGS__))
#define ANSWER(value, ...) (value = {}, SHOW(__VA_ARGS__), SHOW(value))
#define WAITS(stream, ...) printf("%s\t%s\n", waits(stream, [&] { __VA_ARGS__; }), #__VA_ARGS__)

constexpr auto H2D = cudaMemcpyHostToDevice, D2H = cudaMemcpyDeviceToHost;
constexpr auto D2D = cudaMemcpyDeviceToDevice, H2H = cudaMemcpyHostToHost;
constexpr auto GLOBAL = cudaStreamCaptureModeGlobal, RELAXED = cudaStreamCaptureModeRelaxed;

__device__ int variable[4];
__global__ void empty() {}
__global__ void __launch_bounds__(128) bounded() {}
__global__ void __cluster_dims__(2, 1, 1) clustered() {}
__global__ void store(int *to) { *to = 1; }
__global__ void trap() { __trap(); }
__global__ void fail(int value) { assert(value); }
__global__ void paint(cudaSurfaceObject_t surface, int x) { surf2Dwrite(1.0f, surface, x, 0); }
__global__ void with_shared(int *to)
{
    __shared__ int cells[1000];
    cells[threadIdx.x] = *to;
    __syncthreads();
    *to = cells[threadIdx.x ^ 1];
}

static char host[4096], *device, *other, *pinned, *managed;
static void *pointer;
static int number;
static unsigned flags;
static size_t size;
static float time_taken;
static cudaStream_t stream, second, made_stream;
static cudaEvent_t event, untimed, made_event;
static cudaGraph_t graph;
static cudaGraphExec_t executable;

static void nothing(void *) {}

static void set_up()
{
    cudaMalloc(&device, 4096);
    cudaMalloc(&other, 4096);
    cudaMemset(device, 0, 4096);
    cudaMemset(other, 0, 4096);
    cudaMallocHost(&pinned, 4096);
    cudaMallocManaged(&managed, 4096);
    cudaStreamCreate(&stream);
    cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
    cudaEventCreate(&event);
    cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming);
    empty<<<1, 1>>>();
    cudaDeviceSynchronize();
}

static void attributes()
{
    for (int at = 0; at < CU_DEVICE_ATTRIBUTE_MAX; at++) {
        number = 0;
        int error = cudaDeviceGetAttribute(&number, (cudaDeviceAttr)at, 0);
        printf("%d %d\tattribute %d\n", error, number, at);
    }
    cudaDeviceProp is;
    SHOW(cudaGetDeviceProperties(&is, 0));
    SHOW(is.sharedMemPerBlock), SHOW(is.maxGridSize[2]), SHOW(is.major), SHOW(is.totalConstMem);
    SHOW(is.multiProcessorCount), SHOW(is.maxTexture3D[2]), SHOW(is.surfaceAlignment);
    SHOW(is.l2CacheSize), SHOW(is.regsPerMultiprocessor), SHOW(is.cooperativeLaunch);
    SHOW(is.sharedMemPerBlockOptin), SHOW(is.reservedSharedMemPerBlock), SHOW(is.clusterLaunch);
    for (int at = 0; at < 8; at++) {
        size = 0;
        int error = cudaDeviceGetLimit(&size, (cudaLimit)at);
        printf("%d %zu\tlimit %d\n", error, size, at);
    }
    int least;
    ANSWER(number, cudaDeviceGetStreamPriorityRange(&least, &number));
    ANSWER(flags, cudaGetDeviceFlags(&flags));
    SHOW(cudaGetDeviceProperties(&is, 99));
    SHOW(cudaGetDeviceProperties(nullptr, 0));
    SHOW(cudaDeviceGetAttribute(&number, cudaDevAttrWarpSize, 99));
    SHOW(cudaSetDevice(-1));
    SHOW(cudaSetDevice(99));
    SHOW(cudaGetDeviceCount(nullptr));
    SHOW(cudaSetDeviceFlags(0xffff));
    SHOW(cudaDeviceEnablePeerAccess(0, 0));
    SHOW(cudaDeviceDisablePeerAccess(0));
    SHOW(cudaDeviceCanAccessPeer(&number, 0, 99));
    SHOW(cudaDeviceSetLimit((cudaLimit)99, 0));
    SHOW(cudaDeviceSetLimit(cudaLimitStackSize, 1 << 30));
    SHOW(cudaDeviceSetCacheConfig((cudaFuncCache)9));
}

static void occupancy()
{
    cudaFuncSetAttribute(with_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, 200000);
    for (auto kernel : {(void *)empty, (void *)bounded, (void *)with_shared})
        for (int threads : {0, 1, 33, 128, 200, 1024, 1025}) {
            for (int bytes : {0, 6272, 6273, 20000, 49152, 49153, 200000, 300000}) {
                number = 0;
                int error = cudaOccupancyMaxActiveBlocksPerMultiprocessor(&number, kernel, threads, bytes);
                printf("%d:%d ", error, number);
            }
            printf("\tblocks of %d threads\n", threads);
        }
    int grid;
    ANSWER(number, cudaOccupancyMaxPotentialBlockSize(&grid, &number, empty)), SHOW(grid);
    ANSWER(number, cudaOccupancyMaxPotentialBlockSize(&grid, &number, bounded)), SHOW(grid);
    ANSWER(size, cudaOccupancyAvailableDynamicSMemPerBlock(&size, empty, 2, 128));
    cudaFuncAttributes is;
    SHOW(cudaFuncGetAttributes(&is, with_shared));
    SHOW(is.sharedSizeBytes), SHOW(is.maxDynamicSharedSizeBytes), SHOW(is.maxThreadsPerBlock);
    SHOW(is.ptxVersion), SHOW(is.binaryVersion), SHOW(is.preferredShmemCarveout);
    SHOW(cudaFuncGetAttributes(&is, nothing));
    SHOW(cudaFuncSetAttribute(empty, cudaFuncAttributeMaxDynamicSharedMemorySize, 232448));
    SHOW(cudaFuncSetAttribute(empty, cudaFuncAttributeMaxDynamicSharedMemorySize, 232449));
    SHOW(cudaFuncSetAttribute(empty, cudaFuncAttributePreferredSharedMemoryCarveout, 101));
    SHOW(cudaFuncSetAttribute(empty, (cudaFuncAttribute)1, 1));
}

static void allocations()
{
    set_up();
    SHOW(cudaMalloc(nullptr, 4));
    ANSWER(pointer, cudaMalloc(&pointer, 0));
    ANSWER(pointer, cudaMalloc(&pointer, 1ULL << 50));
    SHOW(cudaPeekAtLastError()), SHOW(cudaGetLastError()), SHOW(cudaGetLastError());
    ANSWER(pointer, cudaMallocHost(&pointer, 0));
    ANSWER(pointer, cudaMallocManaged(&pointer, 0));
    SHOW(cudaMallocManaged(&pointer, 4, 0));
    SHOW(cudaHostAlloc(&pointer, 4, 0x80));
    ANSWER(size, cudaMallocPitch(&pointer, &size, 513, 2));
    ANSWER(size, cudaMallocPitch(&pointer, &size, 0, 2));
    SHOW(cudaFree(nullptr)), SHOW(cudaFreeHost(nullptr));
    SHOW(cudaFree(host)), SHOW(cudaFree(device + 4)), SHOW(cudaFree(pinned));
    SHOW(cudaFreeHost(host)), SHOW(cudaFreeHost(device)), SHOW(cudaFreeHost(managed));
    SHOW(cudaHostRegister(nullptr, 4, 0));
    SHOW(cudaHostRegister(host, 0, 0));
    SHOW(cudaHostRegister(host, 64, 0x80));
    SHOW(cudaHostRegister(pinned, 64, 0));
    SHOW(cudaHostRegister(device, 64, 0));
    SHOW(cudaHostUnregister(host));
    SHOW(cudaHostGetDevicePointer(&pointer, host, 0));
    SHOW(cudaHostRegister(host, sizeof host, 0));
    SHOW(cudaHostRegister(host + 8, 8, 0));
    SHOW(cudaHostUnregister(host + 8));
    SHOW(cudaHostUnregister(host));
    SHOW(cudaHostUnregister(pinned));
    SHOW(cudaHostGetDevicePointer(&pointer, pinned, 1));
    ANSWER(flags, cudaHostGetFlags(&flags, pinned));
    SHOW(cudaHostGetFlags(&flags, device));
    for (char *place : {host, device, pinned, managed, (char *)nullptr}) {
        cudaPointerAttributes is = {};
        SHOW(cudaPointerGetAttributes(&is, place));
        SHOW(is.type), SHOW(is.device), SHOW(!is.devicePointer), SHOW(!is.hostPointer);
    }
    ANSWER(pointer, cudaMallocAsync(&pointer, 0, stream));
    SHOW(cudaMallocAsync(&pointer, 1ULL << 50, stream));
    SHOW(cudaFreeAsync(nullptr, stream)), SHOW(cudaFreeAsync(host, stream));
    SHOW(cudaFreeAsync(other, stream));
    SHOW(cudaFree(device)), SHOW(cudaFree(device));
}

static void advice()
{
    set_up();
    cudaMemLocation gpu = {cudaMemLocationTypeDevice, 0}, cpu = {cudaMemLocationTypeHost};
    cudaMemLocation absent = {cudaMemLocationTypeDevice, 99};
    auto ask = [](cudaMemRangeAttribute what) { return cudaMemRangeGetAttribute(&number, 4, what, managed, 4096); };
    for (int round = 0; round < 2; round++) {
        ANSWER(number, ask(cudaMemRangeAttributeReadMostly));
        ANSWER(number, ask(cudaMemRangeAttributePreferredLocation));
        ANSWER(number, ask(cudaMemRangeAttributeAccessedBy));
        ANSWER(number, ask(cudaMemRangeAttributeLastPrefetchLocation));
        ANSWER(number, ask(cudaMemRangeAttributePreferredLocationType));
        ANSWER(number, ask(cudaMemRangeAttributeLastPrefetchLocationType));
        SHOW(cudaMemAdvise(managed, 4096, cudaMemAdviseSetReadMostly, gpu));
        SHOW(cudaMemAdvise(managed, 4096, cudaMemAdviseSetPreferredLocation, cpu));
        SHOW(cudaMemAdvise(managed, 4096, cudaMemAdviseSetAccessedBy, gpu));
        SHOW(cudaMemPrefetchAsync(managed, 4096, gpu, 0, stream));
        cudaDeviceSynchronize();
    }
    SHOW(cudaMemRangeGetAttribute(&size, 8, cudaMemRangeAttributeReadMostly, managed, 4096));
    SHOW(cudaMemRangeGetAttribute(&number, 4, cudaMemRangeAttributeReadMostly, device, 4096));
    SHOW(cudaMemAdvise(device, 4096, cudaMemAdviseSetReadMostly, gpu));
    SHOW(cudaMemAdvise(managed, 4096, (cudaMemoryAdvise)99, gpu));
    SHOW(cudaMemPrefetchAsync(device, 4096, gpu, 0, stream));
    SHOW(cudaMemPrefetchAsync(managed, 4096, absent, 0, stream));
    SHOW(cudaMemPrefetchAsync(managed, 0, gpu, 0, stream));
    SHOW(cudaStreamAttachMemAsync(stream, device));
    SHOW(cudaStreamAttachMemAsync(stream, managed));
}

static void copies()
{
    set_up();
    SHOW(cudaMemcpy(nullptr, nullptr, 0, H2D));
    SHOW(cudaMemcpy(nullptr, host, 4, H2D));
    SHOW(cudaMemcpy(device, nullptr, 4, H2D));
    SHOW(cudaMemcpy(device, host, 4, (cudaMemcpyKind)9));
    SHOW(cudaMemcpy(device, host, 0, (cudaMemcpyKind)9));
    SHOW(cudaMemcpy(device + 4090, host, 8, H2D));
    SHOW(cudaMemcpy(host, device + 4090, 8, D2H));
    SHOW(cudaMemcpy(pinned + 4090, device, 8, D2H));
    SHOW(cudaMemcpy(device, host, 4, D2H));
    SHOW(cudaMemcpy(host, device, 4, H2D));
    SHOW(cudaMemcpy(device, host, 4, D2D));
    SHOW(cudaMemcpy(device, pinned, 4, D2D));
    SHOW(cudaMemcpy(device, other, 4, H2D));
    SHOW(cudaMemcpy(device, other, 4, D2H));
    SHOW(cudaMemcpy(device, host, 4, H2H));
    SHOW(cudaMemcpy(managed, host, 4, H2H));
    SHOW(cudaMemcpy(host, host + 8, 4, cudaMemcpyDefault));
    SHOW(cudaMemcpy2D(device, 8, host, 16, 16, 2, H2D));
    SHOW(cudaMemcpy2D(device, 8, host, 16, 16, 1, H2D));
    SHOW(cudaMemcpy2D(device, 4096, host, 16, 16, 2, H2D));
    SHOW(cudaMemcpy2D(device, 0, host, 0, 0, 2, H2D));
    SHOW(cudaMemcpy3D(nullptr));
    SHOW(cudaMemcpyPeer(device, 0, other, 99, 4));
    SHOW(cudaMemcpyToSymbol(variable, host, 16));
    SHOW(cudaMemcpyToSymbol(variable, host, 17));
    SHOW(cudaMemcpyToSymbol(variable, host, 4, 16));
    SHOW(cudaMemcpyToSymbol(variable, host, 4, 0, D2H));
    SHOW(cudaMemcpyToSymbol(host, host, 4));
    SHOW(cudaMemcpyToSymbol("variable", host, 4));
    SHOW(cudaMemcpyFromSymbol(host, variable, 4, 0, H2D));
    SHOW(cudaGetSymbolAddress(&pointer, host));
    ANSWER(size, cudaGetSymbolSize(&size, variable));
    SHOW(cudaMemset(nullptr, 0, 0)), SHOW(cudaMemset(nullptr, 0, 4)), SHOW(cudaMemset(host, 0, 4));
    SHOW(cudaMemset(pinned, 0, 4)), SHOW(cudaMemset(device, 0, 4097));
    SHOW(cudaMemset2D(device, 8, 0, 16, 2));
    SHOW(cudaDeviceSynchronize());
}

static void launches()
{
    set_up();
    LAUNCH(empty<<<0, 1>>>());
    LAUNCH(empty<<<1, 0>>>());
    LAUNCH(empty<<<1, 1025>>>());
    LAUNCH(empty<<<1, dim3(1, 1, 65)>>>());
    LAUNCH(empty<<<1, dim3(32, 32, 2)>>>());
    LAUNCH(empty<<<dim3(1, 65536), 1>>>());
    LAUNCH(empty<<<-1, 1>>>());
    LAUNCH(empty<<<1, 1, 49152>>>());
    LAUNCH(empty<<<1, 1, 49153>>>());
    LAUNCH(bounded<<<1, 129>>>());
    LAUNCH(clustered<<<3, 1>>>());
    LAUNCH(clustered<<<4, 1>>>());
    SHOW(cudaLaunchKernel((void *)nullptr, 1, 1, nullptr));
    SHOW(cudaLaunchKernel((void *)nothing, 1, 1, nullptr));
    SHOW(cudaLaunchKernel((void *)empty, 0, 1, nullptr));
    SHOW(cudaLaunchCooperativeKernel((void *)empty, 265, 1024, nullptr));
    cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {16, 1, 1};
    cudaLaunchConfig_t configuration = {16, 1, 0, stream, &cluster, 1};
    SHOW(cudaLaunchKernelEx(&configuration, empty));
    SHOW(cudaLaunchKernelEx(&configuration, clustered));
    SHOW(cudaDeviceSynchronize());
}

static void streams()
{
    set_up();
    SHOW(cudaStreamCreate(nullptr));
    SHOW(cudaStreamCreateWithFlags(&made_stream, 8));
    SHOW(cudaStreamCreateWithPriority(&made_stream, 0, -99));
    ANSWER(number, cudaStreamGetPriority(made_stream, &number));
    ANSWER(flags, cudaStreamGetFlags(second, &flags));
    SHOW(cudaStreamDestroy(nullptr)), SHOW(cudaStreamDestroy(cudaStreamPerThread));
    SHOW(cudaStreamQuery(stream));
    SHOW(cudaStreamWaitEvent(stream, nullptr)), SHOW(cudaStreamWaitEvent(stream, event));
    SHOW(cudaStreamWaitEvent(stream, event, 8));
    SHOW(cudaStreamWaitEvent(stream, event, cudaEventWaitExternal));
    SHOW(cudaEventCreateWithFlags(&made_event, 0x80));
    SHOW(cudaEventCreateWithFlags(&made_event, cudaEventInterprocess));
    SHOW(cudaEventRecord(nullptr)), SHOW(cudaEventQuery(nullptr)), SHOW(cudaEventDestroy(nullptr));
    SHOW(cudaEventQuery(event)), SHOW(cudaEventSynchronize(event));
    SHOW(cudaEventElapsedTime(&time_taken, event, event));
    SHOW(cudaEventRecordWithFlags(event, stream, 8));
    SHOW(cudaEventRecordWithFlags(event, stream, cudaEventRecordExternal));
    cudaEventRecord(event), cudaEventRecord(untimed), cudaDeviceSynchronize();
    SHOW(cudaEventElapsedTime(&time_taken, event, untimed));
    SHOW(cudaEventElapsedTime(nullptr, event, event));
    SHOW(cudaLaunchHostFunc(stream, nullptr, nullptr));
    cudaLaunchHostFunc(stream, [](void *) { SHOW(cudaStreamQuery(second)); }, nullptr);
    cudaDeviceSynchronize();
    SHOW(cuStreamWriteValue32(stream, (CUdeviceptr)device, 7, 0));
    SHOW(cuStreamWaitValue32(stream, (CUdeviceptr)device, 7, CU_STREAM_WAIT_VALUE_EQ));
    SHOW(cuStreamWriteValue32(stream, (CUdeviceptr)device + 1, 7, 0));
    SHOW(cuStreamWriteValue64(stream, 0, 7, 0));
    ANSWER(number, cudaMemcpy(&number, device, 4, D2H));
}

// Whether the call waits for a host function that holds the stream for half a second at most.
template <typename Call> static const char *waits(cudaStream_t held, Call call)
{
    static std::atomic<bool> has_returned, is_over;
    has_returned = is_over = false;
    auto hold = [](void *) {
        for (int step = 0; step < 100 && !has_returned; step++)
            usleep(5000);
        is_over = true;
    };
    cudaLaunchHostFunc(held, hold, nullptr);
    call();
    bool has_waited = is_over;
    has_returned = true;
    cudaDeviceSynchronize();
    return has_waited ? "waits" : "returns";
}

static void blocking()
{
    set_up();
    WAITS(stream, empty<<<1, 1>>>());
    WAITS(stream, cudaMemcpy(host, device, 64, D2H));
    WAITS(stream, cudaMemcpy(device, pinned, 64, H2D));
    WAITS(stream, cudaMemcpy(device, other, 64, D2D));
    WAITS(stream, cudaMemcpyAsync(host, device, 64, D2H, stream));
    WAITS(stream, cudaMemcpyAsync(pinned, device, 64, D2H, stream));
    WAITS(stream, cudaMemcpyAsync(device, host, 64, H2D, stream));
    WAITS(stream, cudaMemset(device, 0, 64));
    WAITS(stream, cudaMemset(pinned, 0, 64));
    WAITS(stream, cudaMalloc(&pointer, 64));
    WAITS(second, cudaFree(pointer));
    WAITS(stream, cudaStreamSynchronize(nullptr));
    WAITS(second, cudaStreamSynchronize(nullptr));
    WAITS(stream, SHOW(cudaStreamQuery(stream)), SHOW(cudaStreamQuery(nullptr)), SHOW(cudaGetLastError()));
    WAITS(stream, cudaEventRecord(event, stream), SHOW(cudaEventElapsedTime(&time_taken, event, event)));
    WAITS(stream, cudaStreamDestroy(stream));
}

// What the call returns during a capture, and then what ending the capture returns.
#define CAPTURED(mode, ...)                                               \
    (cudaStreamBeginCapture(stream, mode), number = (int)(__VA_ARGS__),  \
     printf("%d %d\t%s: %s\n", number, cudaStreamEndCapture(stream, &graph), #mode, #__VA_ARGS__))

static cudaError_t in_thread(cudaError_t (*call)())
{
    cudaError_t error;
    std::thread([&] { error = call(); }).join();
    return error;
}

static void captures()
{
    set_up();
    SHOW(cudaStreamBeginCapture(nullptr, GLOBAL));
    SHOW(cudaStreamBeginCapture(stream, (cudaStreamCaptureMode)9));
    SHOW(cudaStreamEndCapture(stream, &graph));
    cudaStreamCaptureStatus status;
    CAPTURED(GLOBAL, cudaStreamBeginCapture(stream, GLOBAL));
    CAPTURED(GLOBAL, cudaStreamSynchronize(stream));
    CAPTURED(GLOBAL, cudaStreamQuery(stream));
    CAPTURED(GLOBAL, cudaStreamSynchronize(second));
    CAPTURED(GLOBAL, cudaStreamIsCapturing(nullptr, &status));
    CAPTURED(GLOBAL, cudaDeviceSynchronize());
    CAPTURED(RELAXED, cudaDeviceSynchronize());
    CAPTURED(GLOBAL, cudaMalloc(&pointer, 4));
    CAPTURED(GLOBAL, cudaMallocHost(&pointer, 4));
    CAPTURED(GLOBAL, cudaMallocManaged(&pointer, 4));
    CAPTURED(RELAXED, cudaMalloc(&pointer, 4));
    CAPTURED(GLOBAL, cudaFree(pointer));
    CAPTURED(GLOBAL, cudaFree(nullptr));
    CAPTURED(GLOBAL, in_thread([] { return cudaMalloc(&pointer, 4); }));
    CAPTURED(cudaStreamCaptureModeThreadLocal, in_thread([] { return cudaMalloc(&pointer, 4); }));
    CAPTURED(GLOBAL, cudaMemcpy(device, host, 4, H2D));
    CAPTURED(GLOBAL, cudaMemset(device, 0, 4));
    CAPTURED(GLOBAL, cudaMemcpyAsync(host, device, 4, D2H, stream));
    CAPTURED(GLOBAL, cudaMemcpyAsync(nullptr, device, 4, D2H, stream));
    CAPTURED(GLOBAL, cudaLaunchKernel((void *)empty, 1, 1, nullptr, 0, nullptr));
    CAPTURED(GLOBAL, cudaLaunchKernel((void *)empty, 1, 1, nullptr, 0, second));
    CAPTURED(GLOBAL, cudaLaunchKernel((void *)empty, 1, 2000, nullptr, 0, stream));
    CAPTURED(GLOBAL, cudaFreeAsync(other, stream));
    CAPTURED(GLOBAL, cudaStreamAddCallback(stream, [](cudaStream_t, cudaError_t, void *) {}, nullptr, 0));
    cudaEventRecord(untimed, second);
    CAPTURED(GLOBAL, cudaStreamWaitEvent(stream, untimed));
    CAPTURED(GLOBAL, cudaEventQuery(untimed));
    CAPTURED(GLOBAL, cudaEventSynchronize(untimed));
    CAPTURED(RELAXED, cudaEventRecord(event, stream), cudaEventQuery(event));
    CAPTURED(RELAXED, cudaEventRecord(event, stream), cudaEventSynchronize(event));
    CAPTURED(GLOBAL, cudaEventRecord(event, stream), cudaStreamWaitEvent(nullptr, event));
    CAPTURED(GLOBAL, cudaEventRecord(event, stream), cudaStreamWaitEvent(second, event));
    CAPTURED(GLOBAL, cudaEventRecord(event, stream), cudaStreamWaitEvent(second, event), cudaMemsetAsync(device, 0, 4, second));
    CAPTURED(GLOBAL, cudaEventRecord(event, stream), cudaStreamWaitEvent(second, event), cudaStreamEndCapture(second, &graph));
    CAPTURED(GLOBAL, cudaStreamQuery(stream), cudaMemsetAsync(device, 0, 4, stream));
    SHOW(cudaEventQuery(event)), SHOW(cudaStreamWaitEvent(second, event));
    CAPTURED(GLOBAL, in_thread([] { return cudaStreamEndCapture(stream, &graph); }));
}

static void graphs()
{
    set_up();
    cudaGraphNode_t first, last, node;
    SHOW(cudaGraphCreate(&graph, 1)), SHOW(cudaGraphCreate(&graph, 0));
    SHOW(cudaGraphDestroy(nullptr)), SHOW(cudaGraphLaunch(nullptr, stream));
    SHOW(cudaGraphAddEmptyNode(&first, graph, nullptr, 1));
    SHOW(cudaGraphAddEmptyNode(&first, graph, nullptr, 0));
    cudaGraphNode_t twice[] = {first, first};
    SHOW(cudaGraphAddEmptyNode(&last, graph, twice, 2));
    SHOW(cudaGraphAddEmptyNode(&last, graph, &first, 1));
    SHOW(cudaGraphAddDependencies(graph, &first, &last, nullptr, 1));
    SHOW(cudaGraphAddDependencies(graph, &first, &first, nullptr, 1));
    SHOW(cudaGraphRemoveDependencies(graph, &last, &first, nullptr, 1));
    SHOW(cudaGraphInstantiate(&executable, graph, 0));
    SHOW(cudaGraphNodeSetEnabled(executable, first, 0));
    cudaKernelNodeParams launch = {(void *)empty, 1, 2000};
    SHOW(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &launch));
    SHOW(cudaGraphKernelNodeGetParams(first, &launch));
    SHOW(cudaGraphAddMemFreeNode(&node, graph, nullptr, 0, device));
    SHOW(cudaGraphAddMemcpyNode1D(&node, graph, nullptr, 0, device, host, 4, H2D));
    cudaGraphExecUpdateResultInfo update;
    ANSWER(update.result, cudaGraphExecUpdate(executable, graph, &update));
    SHOW(cudaGraphAddDependencies(graph, &last, &first, nullptr, 1));
    SHOW(cudaGraphInstantiate(&executable, graph, 0));

    cudaStreamBeginCapture(stream, GLOBAL);
    cudaMallocAsync(&pointer, 64, stream);
    cudaStreamEndCapture(stream, &graph);
    SHOW(cudaGraphInstantiate(&executable, graph, 0));
    SHOW(cudaGraphLaunch(executable, stream)), SHOW(cudaGraphLaunch(executable, stream));
    SHOW(cudaFreeAsync(pointer, stream)), SHOW(cudaGraphLaunch(executable, stream));
    SHOW(cudaFree(pointer)), SHOW(cudaFree(pointer));
    SHOW(cudaGraphExecDestroy(executable));
    SHOW(cudaGraphInstantiate(&executable, graph, cudaGraphInstantiateFlagAutoFreeOnLaunch));
    SHOW(cudaGraphLaunch(executable, stream)), SHOW(cudaGraphLaunch(executable, stream));
    cudaUserObject_t object;
    SHOW(cudaUserObjectCreate(&object, host, nothing, 0, cudaUserObjectNoDestructorSync));
    SHOW(cudaUserObjectCreate(&object, host, nothing, 1, 0));
    SHOW(cudaUserObjectCreate(&object, host, nothing, 1, cudaUserObjectNoDestructorSync));
    SHOW(cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove));
    SHOW(cudaGraphDestroy(graph));
}

static void arrays()
{
    set_up();
    cudaArray_t array, made;
    cudaMipmappedArray_t levels;
    cudaTextureObject_t texture;
    cudaSurfaceObject_t surface;
    cudaChannelFormatDesc real = cudaCreateChannelDesc<float>(), whole = cudaCreateChannelDesc<int>();
    cudaChannelFormatDesc three = {8, 8, 8, 0}, mixed = {8, 16, 0, 0};
    SHOW(cudaMallocArray(&made, &three, 8, 8)), SHOW(cudaMallocArray(&made, &mixed, 8, 8));
    SHOW(cudaMallocArray(&made, &real, 0, 8)), SHOW(cudaMallocArray(&made, &real, 1 << 20, 8));
    SHOW(cudaMallocArray(&made, &real, 8, 8, 0x1000));
    SHOW(cudaMalloc3DArray(&made, &real, {8, 0, 8}));
    SHOW(cudaMalloc3DArray(&made, &real, {8, 8, 0}, cudaArrayLayered));
    SHOW(cudaMalloc3DArray(&made, &real, {8, 8, 5}, cudaArrayCubemap));
    SHOW(cudaMalloc3DArray(&made, &real, {8, 4, 6}, cudaArrayCubemap));
    SHOW(cudaMallocMipmappedArray(&levels, &real, {8, 8, 0}, 99));
    SHOW(cudaGetMipmappedArrayLevel(&made, levels, 3)), SHOW(cudaGetMipmappedArrayLevel(&made, levels, 4));
    SHOW(cudaFreeMipmappedArray(levels)), SHOW(cudaFreeMipmappedArray(nullptr)), SHOW(cudaFreeArray(nullptr));
    SHOW(cudaMallocArray(&array, &real, 8, 8));
    cudaExtent extent;
    ANSWER(extent.depth, cudaArrayGetInfo(&three, &extent, &flags, array)), SHOW(three.x), SHOW(three.f);
    SHOW(cudaMemcpy2DToArray(array, 0, 0, host, 32, 32, 8, H2D));
    SHOW(cudaMemcpy2DToArray(array, 4, 0, host, 32, 32, 8, H2D));
    SHOW(cudaMemcpy2DToArray(array, 0, 1, host, 32, 32, 8, H2D));
    SHOW(cudaMemcpy2DToArray(array, 0, 0, host, 32, 6, 8, H2D));
    SHOW(cudaMemcpy2DToArray(array, 0, 0, host, 16, 32, 8, H2D));
    SHOW(cudaMemcpy2DToArray(array, 0, 0, host, 32, 32, 8, D2H));
    SHOW(cudaMemcpy2DToArray(nullptr, 0, 0, host, 32, 32, 8, H2D));
    SHOW(cudaMemcpyToArray(array, 8, 1, host, 100, H2D));
    SHOW(cudaMemcpyFromArray(host, array, 8, 1, 256, D2H));
    cudaResourceDesc in_array = {cudaResourceTypeArray}, linear = {cudaResourceTypeLinear};
    cudaResourceDesc pitched = {cudaResourceTypePitch2D};
    cudaTextureDesc plain = {}, filtered = {}, scaled = {};
    filtered.filterMode = cudaFilterModeLinear;
    scaled.readMode = cudaReadModeNormalizedFloat;
    auto create = [&](cudaResourceDesc &resource, cudaTextureDesc &how) { return cudaCreateTextureObject(&texture, &resource, &how, nullptr); };
    SHOW(create(in_array, plain));
    in_array.res.array.array = array;
    SHOW(create(in_array, filtered)), SHOW(create(in_array, scaled));
    SHOW(cudaCreateSurfaceObject(&surface, &in_array));
    SHOW(linear.res.linear = {device, whole, 64}, create(linear, plain));
    SHOW(create(linear, filtered)), SHOW(create(linear, scaled));
    SHOW(cudaCreateSurfaceObject(&surface, &linear));
    SHOW(linear.res.linear = {device + 4, real, 64}, create(linear, plain));
    SHOW(linear.res.linear = {device, real, 8192}, create(linear, plain));
    SHOW(linear.res.linear = {device, real, 0}, create(linear, plain));
    SHOW(linear.res.linear = {nullptr, real, 64}, create(linear, plain));
    SHOW(pitched.res.pitch2D = {device, real, 8, 8, 36}, create(pitched, plain));
    SHOW(pitched.res.pitch2D = {device, real, 16, 8, 32}, create(pitched, plain));
    SHOW(pitched.res.pitch2D = {device + 32, real, 8, 8, 32}, create(pitched, plain));
    SHOW(pitched.res.pitch2D = {device, real, 8, 8, 32}, create(pitched, filtered));
    ANSWER(plain.filterMode, cudaGetTextureObjectTextureDesc(&plain, texture));
    ANSWER(linear.resType, cudaGetTextureObjectResourceDesc(&linear, texture));
    SHOW(cudaDestroyTextureObject(texture)), SHOW(cudaDestroyTextureObject(0)), SHOW(cudaDestroySurfaceObject(0));
}

static void driver()
{
    CUcontext context;
    CUdeviceptr address;
    CUmodule module;
    CUfunction function;
    SHOW(cuDeviceGetCount(&number)), SHOW(cuMemAlloc(&address, 4)), SHOW(cuCtxGetCurrent(&context));
    SHOW(cuInit(1)), SHOW(cuInit(0));
    SHOW(cuDeviceGet(&number, 99)), SHOW(cuCtxGetDevice(&number)), SHOW(cuMemAlloc(&address, 4));
    SHOW(cuCtxSynchronize()), SHOW(cuStreamSynchronize(nullptr)), SHOW(cuCtxPopCurrent(&context));
    SHOW(cuCtxPushCurrent(nullptr)), SHOW(cuCtxDestroy(nullptr)), SHOW(cuDevicePrimaryCtxRelease(0));
    SHOW(cuCtxCreate(&context, nullptr, 0xffff, 0)), SHOW(cuCtxCreate(&context, nullptr, 0, 99));
    SHOW(cuCtxCreate(&context, nullptr, 0, 0));
    SHOW(cuMemAlloc(&address, 0)), SHOW(cuMemAllocHost(&pointer, 0)), SHOW(cuMemFree(0));
    SHOW(cuMemAllocPitch(&address, &size, 8, 8, 3)), SHOW(cuMemAlloc(&address, 64));
    SHOW(cuMemFree(address + 4)), SHOW(cuMemsetD32(address + 2, 0, 1)), SHOW(cuMemsetD32(address, 0, 17));
    SHOW(cuMemcpyHtoD(address, host, 65)), SHOW(cuMemcpyHtoD((CUdeviceptr)host, host, 4));
    ANSWER(size, cuMemGetAddressRange(nullptr, &size, address + 4));
    SHOW(cuMemGetAddressRange(nullptr, &size, (CUdeviceptr)host));
    SHOW(cuPointerGetAttribute(&number, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)host));
    SHOW(cuModuleLoad(&module, "/no/such/file")), SHOW(cuModuleLoadData(&module, nullptr));
    SHOW(cuModuleLoadData(&module, "no image of any kind"));
    SHOW(cuModuleLoadData(&module, ".version 8.0\n.target sm_90\n.address_size 64\n.entry k() { bad; }"));
    SHOW(cuModuleLoadData(&module, ".version 8.0\n.target sm_90\n.address_size 64\n.entry k(.param .u32 a) { ret; }"));
    SHOW(cuModuleGetFunction(&function, module, "other")), SHOW(cuModuleGetFunction(&function, nullptr, "k"));
    SHOW(cuModuleGetGlobal(&address, &size, module, "other")), SHOW(cuModuleGetFunction(&function, module, "k"));
    void *arguments[] = {&number};
    SHOW(cuLaunchKernel(function, 0, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
    SHOW(cuLaunchKernel(function, 1, 1, 1, 1025, 1, 1, 0, nullptr, arguments, nullptr));
    SHOW(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
    SHOW(cuLaunchKernel(nullptr, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
    const char *name;
    SHOW(cuGetErrorName((CUresult)12345, &name));
    SHOW(cuGetProcAddress("cuNothing", &pointer, 12000, 0, nullptr));
    SHOW(cuMemAddressReserve(&address, 100, 0, 0, 0));
    SHOW(cuModuleUnload(nullptr)), SHOW(cuCtxDestroy(context)), SHOW(cuMemAlloc(&address, 4));
}

static void after_fault()
{
    SHOW(cudaDeviceSynchronize()), SHOW(cudaGetLastError()), SHOW(cudaGetLastError());
}

static void illegal_address()
{
    set_up();
    store<<<1, 1>>>(nullptr);
    after_fault();
    SHOW(cudaMalloc(&pointer, 4)), SHOW(cudaFree(device)), SHOW(cudaMemcpy(host, other, 4, D2H));
    SHOW(cudaStreamCreate(&made_stream)), SHOW(cudaStreamQuery(stream)), SHOW(cudaEventQuery(event));
    SHOW(cudaStreamDestroy(stream)), SHOW(cudaEventDestroy(event)), SHOW(cudaFreeHost(pinned));
    SHOW(cudaGetDevice(&number)), SHOW(cudaSetDevice(0)), SHOW(cudaGetDeviceCount(&number));
    SHOW(cudaMemGetInfo(&size, &size)), SHOW(cuCtxSynchronize());
    LAUNCH(empty<<<1, 1>>>());
    SHOW(cudaDeviceReset());
}

static void misaligned_address()
{
    set_up();
    store<<<1, 1>>>((int *)(device + 1));
    after_fault();
}

static void trapped()
{
    trap<<<1, 1>>>();
    after_fault();
}

static void asserted()
{
    fail<<<1, 1>>>(0);
    after_fault();
}

template <int x> static void surface_fault()
{
    cudaChannelFormatDesc real = cudaCreateChannelDesc<float>();
    cudaResourceDesc resource = {cudaResourceTypeArray};
    cudaMallocArray(&resource.res.array.array, &real, 8, 8, cudaArraySurfaceLoadStore);
    cudaSurfaceObject_t surface;
    cudaCreateSurfaceObject(&surface, &resource);
    paint<<<1, 1>>>(surface, x);
    after_fault();
}

#define SCENARIO(name) {#name, name}
static const struct {
    const char *name;
    void (*run)();
} scenarios[] = {
    SCENARIO(attributes), SCENARIO(occupancy), SCENARIO(allocations), SCENARIO(advice),
    SCENARIO(copies), SCENARIO(launches), SCENARIO(streams), SCENARIO(blocking), SCENARIO(captures),
    SCENARIO(graphs), SCENARIO(arrays), SCENARIO(driver), SCENARIO(illegal_address),
    SCENARIO(misaligned_address), SCENARIO(trapped), SCENARIO(asserted),
    SCENARIO(surface_fault<32>), SCENARIO(surface_fault<2>),
};

int main(int count, char **names)
{
    setvbuf(stdout, nullptr, _IOLBF, 0);
    for (auto scenario : scenarios) {
        if (count > 1 && strcmp(names[1], scenario.name) != 0)
            continue;
        printf("# %s\n", scenario.name);
        if (fork() == 0) {
            alarm(30);
            scenario.run();
            return 0;
        }
        int status;
        wait(&status);
        if (status)
            printf("%d\tthe scenario's status\n", status);
    }
}
