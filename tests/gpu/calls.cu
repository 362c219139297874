// Calls of the driver that the GPU engine takes part in, beyond those of the cases. The argument
// picks one scenario.
#include <atomic>
#include <cstring>
#include <cuda.h>
#include <dlfcn.h>
#include <thread>
#include <vector>

#include "check.h"

#define TEXT(name) #name
#define SYMBOL(name) TEXT(name)
#define CALL(name, ...) ((decltype(&name))dlsym(driver, SYMBOL(name)))(__VA_ARGS__)
#define OK(...) EXPECT(CALL(__VA_ARGS__) == CUDA_SUCCESS)

static void *driver = dlopen("libcuda.so.1", RTLD_NOW);
static CUcontext context;

__global__ void store(int *data, size_t stride)
{
    data[(blockIdx.x * blockDim.x + threadIdx.x) * stride] = 7; // <- store
}

// Leaves a small block allocated throughout.
__global__ void churn(int *got_last, int rounds, size_t size, size_t last_size)
{
    void *volatile kept = malloc(1), *volatile block;
    for (int round = 0; round < rounds; round++)
        free(block = malloc(size));
    free(block = malloc(last_size));
    free(kept);
    *got_last = block != nullptr;
}

static int *allocated(size_t size = sizeof(int))
{
    int *data;
    CUDA_OK(cudaMalloc(&data, size));
    return data;
}

static int first_of(const int *data)
{
    int value;
    CUDA_OK(cudaMemcpy(&value, data, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}

static CUstream new_stream()
{
    CUstream stream;
    OK(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    return stream;
}

static void launch_graph(CUgraph graph)
{
    CUgraphExec ready;
    OK(cuGraphInstantiateWithFlags, &ready, graph, 0);
    OK(cuGraphLaunch, ready, nullptr);
}

static void heap_of_changing_sizes()
{
    int *got = allocated();
    for (size_t last_size : {100, 1 << 20}) {
        churn<<<1, 1>>>(got, 300, 200000, last_size);
        EXPECT(first_of(got));
    }
}

static void heap_limit_set_late()
{
    for (size_t limit : {16 << 20, 32 << 20}) {
        int *got = allocated();
        store<<<1, 1>>>(got, 1);
        CUDA_OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, limit));
        churn<<<1, 1>>>(got, 0, 0, limit / 2 + 1);
        EXPECT(first_of(got));
        CUDA_OK(cudaDeviceReset());
    }
}

// Another thread's waits make the engine look at the buffer at any time.
static void uploads_in_threads()
{
    std::atomic<bool> is_over{false};
    std::thread waiter([&] {
        OK(cuCtxSetCurrent, context);
        for (CUstream stream = new_stream(); !is_over;)
            OK(cuStreamSynchronize, stream);
    });
    std::vector<std::thread> uploaders;
    for (int count = 0; count < 4; count++)
        uploaders.emplace_back([&] {
            OK(cuCtxSetCurrent, context);
            CUstream stream = new_stream();
            int *pinned, *data = allocated(16384);
            CUDA_OK(cudaMallocHost(&pinned, 16384));
            for (int round = 0; round < 300; round++) {
                pinned[0] = pinned[4095] = round;
                OK(cuMemcpyHtoDAsync, (CUdeviceptr)data, pinned, 16384, stream);
                OK(cuStreamSynchronize, stream);
            }
        });
    for (std::thread &uploader : uploaders)
        uploader.join();
    is_over = true;
    waiter.join();
}

static void free_behind_a_gate()
{
    static std::atomic<bool> is_open;
    CUstream stream = new_stream();
    int *data;
    CUDA_OK(cudaMallocAsync(&data, sizeof *data, stream));
    store<<<1, 1, 0, stream>>>(data, 1);
    CUDA_OK(cudaLaunchHostFunc(
        stream,
        [](void *) {
            while (!is_open)
                std::this_thread::yield();
        },
        nullptr));
    store<<<1, 1, 0, stream>>>(data, 1);
    CUDA_OK(cudaFreeAsync(data, stream));
    is_open = true;
    CUDA_OK(cudaStreamSynchronize(stream));
}

static void free_during_a_capture()
{
    CUstream stream = new_stream();
    CUgraph graph;
    int *data = allocated(), *spare = allocated();
    OK(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_RELAXED);
    store<<<1, 1, 0, stream>>>(data, 1);
    CUDA_OK(cudaFree(spare));
    OK(cuStreamEndCapture, stream, &graph);
    launch_graph(graph);
    EXPECT(first_of(data) == 7);
}

static void use_after_postponed_free()
{
    CUstream stream = new_stream();
    CUgraph graph;
    int *data = allocated();
    OK(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_RELAXED);
    CUDA_OK(cudaFree(data));
    OK(cuStreamEndCapture, stream, &graph);
    CUDA_OK(cudaFree(allocated()));
    store<<<1, 1>>>(data, 1);
}

static const char allocating_kernel[] = R"(.version 8.0
.target sm_80
.address_size 64
.extern .func (.param .b64 block) malloc(.param .b64 size);
.visible .entry allocate(.param .u64 out) {
  .reg .b64 %out, %block; .param .b64 size; .param .b64 block;
  st.param.b64 [size], 16; call (block), malloc, (size); ld.param.b64 %block, [block];
  ld.param.u64 %out, [out]; st.global.u64 [%out], %block; ret;
})";

static void node_of_any_type()
{
    CUmodule module;
    CUgraph graph;
    CUgraphNode node;
    CUgraphNodeParams parameters = {CU_GRAPH_NODE_TYPE_KERNEL};
    int *out = allocated(sizeof(void *));
    void *arguments[] = {&out};
    parameters.kernel = {nullptr, 1, 1, 1, 1, 1, 1, 0, arguments};
    OK(cuModuleLoadData, &module, allocating_kernel);
    OK(cuModuleGetFunction, &parameters.kernel.func, module, "allocate");
    OK(cuGraphCreate, &graph, 0);
    OK(cuGraphAddNode, &node, graph, nullptr, nullptr, 0, &parameters);
    launch_graph(graph);
    EXPECT(first_of(out) || first_of(out + 1));
}

static void die_after_a_graph()
{
    CUstream stream = new_stream();
    CUgraph graph;
    int *data = allocated();
    OK(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    store<<<1, 1, 0, stream>>>(data, 1);
    OK(cuStreamEndCapture, stream, &graph);
    CUDA_OK(cudaDeviceSynchronize());
    launch_graph(graph);
    _Exit(0);
}

static void overrun_by_fill_node()
{
    CUgraph graph;
    CUgraphNode node;
    CUDA_MEMSET_NODE_PARAMS fill = {(CUdeviceptr)allocated(), 0, 0, sizeof(int), 2, 1};
    OK(cuGraphCreate, &graph, 0);
    CALL(cuGraphAddMemsetNode, &node, graph, nullptr, 0, &fill, context); // <- fill
}

static void overrun_by_peer_copy()
{
    CUdeviceptr to = (CUdeviceptr)allocated(), from = (CUdeviceptr)allocated(64);
    CALL(cuMemcpyPeer, to, context, from, context, 64); // <- peer
}

static void unwritten_after_peer_copy()
{
    int *from = allocated(), *unwritten = allocated(), value;
    store<<<1, 1>>>(from, 1);
    OK(cuMemcpyPeer, (CUdeviceptr)allocated(), context, (CUdeviceptr)from, context, sizeof value);
    cudaMemcpy(&value, unwritten, sizeof value, cudaMemcpyDeviceToHost); // <- download
}

static void write_of_a_value()
{
    int *data = allocated();
    OK(cuStreamWriteValue32, nullptr, (CUdeviceptr)data, 7, 0);
    EXPECT(first_of(data) == 7);
}

// The same memory appears in more pieces than a kernel can keep track of one by one.
static void own_mappings()
{
    const size_t piece = 2 << 20, pieces = 2048;
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE}};
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle memory;
    CUdeviceptr start;
    OK(cuMemAddressReserve, &start, pieces * piece, 0, 0, 0);
    OK(cuMemCreate, &memory, piece, &properties, 0);
    for (size_t at = 0; at < pieces; at++)
        OK(cuMemMap, start + at * piece, piece, 0, memory, 0);
    OK(cuMemSetAccess, start, pieces * piece, &access, 1);
    for (int round = 0; round < 100; round++)
        store<<<pieces / 256, 256>>>((int *)start, piece / sizeof(int));
    EXPECT(first_of((int *)start) == 7);
}

static void pool_on_the_host()
{
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_HOST_NUMA}};
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemoryPool pool;
    int *data;
    OK(cuMemPoolCreate, &pool, &properties);
    OK(cuMemPoolSetAccess, pool, &access, 1);
    OK(cuMemAllocFromPoolAsync, (CUdeviceptr *)&data, sizeof *data, pool, nullptr);
    store<<<1, 1>>>(data, 1);
    CUDA_OK(cudaDeviceSynchronize());
    EXPECT(*data == 7);
    OK(cuMemFreeAsync, (CUdeviceptr)data, nullptr);
}

static void pooled_across_a_reset()
{
    int *data;
    CUDA_OK(cudaMallocAsync(&data, sizeof *data, nullptr));
    CUDA_OK(cudaDeviceSynchronize());
    CUDA_OK(cudaDeviceReset());
    store<<<1, 1>>>(data, 1);
    EXPECT(first_of(data) == 7);
}

static void free_memory_counts_no_shadows()
{
    size_t size = 64 << 20, before, after, total;
    allocated();
    CUDA_OK(cudaMemGetInfo(&before, &total));
    allocated(size);
    CUDA_OK(cudaMemGetInfo(&after, &total));
    EXPECT(before - after < 2 * size);
}

// clang-format off
#define SCENARIO(name) {#name, name}
// clang-format on

int main(int, char **words)
{
    const struct {
        const char *name;
        void (*run)();
    } scenarios[] = {
        SCENARIO(heap_of_changing_sizes),
        SCENARIO(heap_limit_set_late),
        SCENARIO(uploads_in_threads),
        SCENARIO(free_behind_a_gate),
        SCENARIO(free_during_a_capture),
        SCENARIO(use_after_postponed_free),
        SCENARIO(node_of_any_type),
        SCENARIO(die_after_a_graph),
        SCENARIO(overrun_by_fill_node),
        SCENARIO(overrun_by_peer_copy),
        SCENARIO(unwritten_after_peer_copy),
        SCENARIO(write_of_a_value),
        SCENARIO(own_mappings),
        SCENARIO(pool_on_the_host),
        SCENARIO(pooled_across_a_reset),
        SCENARIO(free_memory_counts_no_shadows),
    };
    CUDA_OK(cudaFree(nullptr));
    OK(cuCtxGetCurrent, &context);
    for (auto scenario : scenarios) {
        if (strcmp(words[1], scenario.name) != 0)
            continue;
        scenario.run();
        CUDA_OK(cudaDeviceSynchronize());
        return 0;
    }
    return 1;
}
