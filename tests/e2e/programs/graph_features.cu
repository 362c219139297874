// Conditional nodes, graph memory and user objects: right use, or the mistake that is named.
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <string>

#define EXPECT(condition) ((condition) || fprintf(stderr, "wrong result at line %d\n", __LINE__))

__managed__ int total;
static cudaStream_t stream;

__global__ void choose(cudaGraphConditionalHandle condition, unsigned value)
{
    cudaGraphSetConditional(condition, value);
}

__global__ void add(int amount, cudaGraphConditionalHandle loop)
{
    total += amount;
    if (loop)
        cudaGraphSetConditional(loop, total % 5);
}

__global__ void store(int *to) { *to = 3; }

template <typename Work> static void capture_into(cudaGraph_t graph, Work work)
{
    cudaStreamBeginCaptureToGraph(stream, graph, nullptr, nullptr, 0, cudaStreamCaptureModeGlobal);
    work();
    cudaStreamEndCapture(stream, &graph);
}

// Body n adds n + 1. The graph is launched twice.
static int run_conditional(cudaGraphConditionalNodeType type, unsigned bodies, unsigned value)
{
    cudaGraph_t graph;
    cudaGraphCreate(&graph, 0);
    cudaGraphConditionalHandle condition;
    cudaGraphConditionalHandleCreate(&condition, graph, 1, cudaGraphCondAssignDefault);
    bool loops = type == cudaGraphCondTypeWhile;
    capture_into(graph, [&] { loops ? add<<<1, 1, 0, stream>>>(0, 0) : choose<<<1, 1, 0, stream>>>(condition, value); });
    cudaGraphNode_t first, node;
    size_t one = 1;
    cudaGraphGetNodes(graph, &first, &one);
    cudaGraphNodeParams parameters = {cudaGraphNodeTypeConditional};
    parameters.conditional = {condition, type, bodies};
    cudaGraphAddNode(&node, graph, &first, nullptr, 1, &parameters);
    for (unsigned at = 0; at < bodies; at++)
        capture_into(parameters.conditional.phGraph_out[at],
                     [&] { add<<<1, 1, 0, stream>>>(at + 1, loops ? condition : 0); });
    cudaGraphExec_t executable;
    cudaGraphInstantiate(&executable, graph);
    cudaGraphDestroy(graph);
    total = 0;
    cudaGraphLaunch(executable, stream);
    cudaGraphLaunch(executable, stream);
    cudaGraphExecDestroy(executable);
    cudaStreamSynchronize(stream);
    return total;
}

static void use_graph_memory(const std::string &mistake)
{
    cudaGraph_t graph;
    cudaGraphCreate(&graph, 0);
    int *cell;
    capture_into(graph, [&] {
        cudaMallocAsync(&cell, 1 << 20, stream);
        store<<<1, 1, 0, stream>>>(cell);
        cudaFreeAsync(cell, stream);
    });
    cudaGraphExec_t executable;
    cudaGraphInstantiate(&executable, graph);
    cudaGraphLaunch(executable, stream);
    cudaGraphLaunch(executable, stream);
    if (mistake == "kernel")
        store<<<1, 1, 0, stream>>>(cell);
    if (mistake == "fill")
        cudaMemsetAsync(cell, 0, 4, stream);
    if (mistake == "free")
        cudaFree(cell);
    if (mistake != "")
        return;
    size_t before, after, most, all;
    cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttrUsedMemHigh, &most);
    cudaMemGetInfo(&before, &all);
    cudaGraphDestroy(graph);
    cudaGraphExecDestroy(executable);
    cudaMemGetInfo(&after, &all);
    EXPECT(most == 1 << 20 && after - before == 1 << 20); // a GPU keeps more in reserve
}

static void keep_user_object()
{
    static std::atomic<int> ends;
    cudaUserObject_t object;
    cudaUserObjectCreate(&object, nullptr, [](void *) { ends++; }, 1, cudaUserObjectNoDestructorSync);
    cudaGraph_t graph;
    cudaGraphCreate(&graph, 0);
    cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove);
    cudaGraphExec_t executable;
    cudaGraphInstantiate(&executable, graph);
    cudaGraphDestroy(graph);
    add<<<1, 1>>>(0, 0);
    cudaDeviceSynchronize();
    EXPECT(ends == 0);
    cudaGraphExecDestroy(executable);
    for (int tries = 0; tries < 1000 && !ends; tries++)
        usleep(10000);
    EXPECT(ends == 1);
}

static void query_in_host_function()
{
    cudaEvent_t event;
    cudaEventCreate(&event);
    cudaEventRecord(event, stream);
    cudaLaunchHostFunc(stream, [](void *past) { EXPECT(cudaEventQuery((cudaEvent_t)past) == cudaSuccess); }, event);
    cudaStreamSynchronize(stream);
}

static void copy_without_access_to_pool()
{
    int *cell, value = 0;
    cudaMallocAsync(&cell, sizeof value, stream);
    cudaSetDevice(1);
    EXPECT(cudaMemcpyAsync(cell, &value, sizeof value, cudaMemcpyDefault) == cudaErrorInvalidValue);
    cudaSetDevice(0);
}

int main(int count, char **arguments)
{
    cudaStreamCreate(&stream);
    EXPECT(run_conditional(cudaGraphCondTypeIf, 1, 0) == 0);
    EXPECT(run_conditional(cudaGraphCondTypeIf, 2, 7) == 2);
    EXPECT(run_conditional(cudaGraphCondTypeIf, 2, 0) == 4);
    EXPECT(run_conditional(cudaGraphCondTypeSwitch, 3, 2) == 6);
    EXPECT(run_conditional(cudaGraphCondTypeSwitch, 3, 3) == 0);
    EXPECT(run_conditional(cudaGraphCondTypeWhile, 1, 0) == 10);
    keep_user_object();
    query_in_host_function();
    if (count > 1 && arguments[1] == std::string("other device"))
        copy_without_access_to_pool();
    use_graph_memory(count > 1 ? arguments[1] : "");
    return cudaDeviceSynchronize();
}
