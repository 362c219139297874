// The calls that build graphs: captures, and nodes that are added or changed. The detail of a row
// is the word with the node's parameters.
#include "gpu/forward/forward.h"

static const void *parameters_of(const Request *request)
{
    return (const void *)request->words[request->detail];
}

// The first form of the parameters ends before `kern`, but then has a function.
static CUresult set_kernel(Request *request, const CUDA_KERNEL_NODE_PARAMS *node)
{
    if (!node)
        return forward(request);
    bool is_first_form = request->entry == ENTRY_cuGraphAddKernelNode ||
                         request->entry == ENTRY_cuGraphKernelNodeSetParams ||
                         request->entry == ENTRY_cuGraphExecKernelNodeSetParams;
    return launches_set_node(request,
                             node->func || is_first_form ? (void *)node->func : (void *)node->kern,
                             (Dim3){node->gridDimX, node->gridDimY, node->gridDimZ},
                             (Dim3){node->blockDimX, node->blockDimY, node->blockDimZ});
}

static CUresult set_kernel_node(Request *request)
{
    return set_kernel(request, parameters_of(request));
}

static CUresult set_copy_node(Request *request)
{
    return copies_set_copy_node(request, parameters_of(request));
}

static CUresult set_fill_node(Request *request)
{
    return copies_set_fill_node(request, parameters_of(request));
}

// The newer parameters start with the fields of the older.
static CUresult set_any_node(Request *request)
{
    const CUgraphNodeParams *node = parameters_of(request);
    if (node && node->type == CU_GRAPH_NODE_TYPE_KERNEL)
        return set_kernel(request, (const CUDA_KERNEL_NODE_PARAMS *)&node->kernel);
    if (node && node->type == CU_GRAPH_NODE_TYPE_MEMCPY)
        return copies_set_copy_node(request, &node->memcpy.copyParams);
    if (node && node->type == CU_GRAPH_NODE_TYPE_MEMSET)
        return copies_set_fill_node(request, (const CUDA_MEMSET_NODE_PARAMS *)&node->memset);
    return forward(request);
}

// (stream, ...). A call that fails may still end a capture.
static CUresult begin_or_end_capture(Request *request)
{
    CUstream stream = request_stream(request, 0);
    bool was_capturing = engine_is_capturing(stream);
    engine_count_captures(1);
    CUresult error = forward(request);
    engine_count_captures(engine_is_capturing(stream) - was_capturing - 1);
    return error;
}

const Interception graph_interceptions[] = {
    {"cuGraphAddKernelNode cuGraphAddKernelNode_v2", set_kernel_node, 4},
    {"cuGraphKernelNodeSetParams cuGraphKernelNodeSetParams_v2", set_kernel_node, 1},
    {"cuGraphExecKernelNodeSetParams cuGraphExecKernelNodeSetParams_v2", set_kernel_node, 2},
    {"cuGraphAddMemcpyNode", set_copy_node, 4},
    {"cuGraphMemcpyNodeSetParams", set_copy_node, 1},
    {"cuGraphExecMemcpyNodeSetParams", set_copy_node, 2},
    {"cuGraphAddMemsetNode", set_fill_node, 4},
    {"cuGraphMemsetNodeSetParams", set_fill_node, 1},
    {"cuGraphExecMemsetNodeSetParams", set_fill_node, 2},
    {"cuGraphAddNode", set_any_node, 4},
    {"cuGraphAddNode_v2", set_any_node, 5},
    {"cuGraphNodeSetParams", set_any_node, 1},
    {"cuGraphExecNodeSetParams", set_any_node, 2},
    {"cuStreamBeginCapture cuStreamBeginCapture_v2 cuStreamBeginCaptureToGraph cuStreamEndCapture",
     begin_or_end_capture},
    {0},
};
