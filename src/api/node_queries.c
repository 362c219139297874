// Calls that ask what a graph node does.
#include "api/call.h"
#include "device/graph.h"
#include "device/launch.h"

static CUresult get_type(const Node *node, CUgraphNodeType *type)
{
    *type = node->action.type;
    return CUDA_SUCCESS;
}

static CUresult get_kernel(Node *node, CUDA_KERNEL_NODE_PARAMS_v1 *result)
{
    const Work *work = &node->action.work;
    if (work->kind != WORK_LAUNCH || !launch_is_loaded(work))
        return CUDA_ERROR_INVALID_VALUE;
    const Launch *launch = &work->launch;
    uint32_t count = launch->kernel->parameter_count;
    node->argument_pointers =
        (void **)reallocate((void *)node->argument_pointers, (count + 1) * sizeof(void *));
    for (uint32_t at = 0; at < count; at++)
        node->argument_pointers[at] = work->bytes + launch->kernel->parameters[at]->offset;
    const Kernel *kernel = handle_object(HANDLE_KERNEL, work->kernel);
    Handle name = caller()->runtime && kernel->stub ? (Handle)kernel->stub : kernel->handle;
    *result = (CUDA_KERNEL_NODE_PARAMS_v1){
        (CUfunction)name,       launch->grid.x,  launch->grid.y,  launch->grid.z,
        launch->block.x,        launch->block.y, launch->block.z, launch->dynamic_shared_size,
        node->argument_pointers};
    return CUDA_SUCCESS;
}

static CUresult get_kernel_v2(Node *node, CUDA_KERNEL_NODE_PARAMS *result)
{
    *result = (CUDA_KERNEL_NODE_PARAMS){0};
    return get_kernel(node, (CUDA_KERNEL_NODE_PARAMS_v1 *)result);
}

static struct cudaPitchedPtr pitched(Place place, Extent extent)
{
    uint64_t rows = place.pitch ? place.slice_pitch / place.pitch : extent.height;
    return (struct cudaPitchedPtr){(void *)place.address, place.pitch, extent.width, rows};
}

static CUresult get_copy(const Node *node, struct cudaMemcpy3DParms *result)
{
    const Copy *copy = &node->action.work.copy;
    if (node->action.type != CU_GRAPH_NODE_TYPE_MEMCPY)
        return CUDA_ERROR_INVALID_VALUE;
    *result = (struct cudaMemcpy3DParms){
        .srcPtr = pitched(copy->from, copy->extent),
        .dstPtr = pitched(copy->to, copy->extent),
        .extent = {copy->extent.width, copy->extent.height, copy->extent.depth},
        .kind = cudaMemcpyDefault};
    return CUDA_SUCCESS;
}

static CUresult get_fill(const Node *node, CUDA_MEMSET_NODE_PARAMS *result)
{
    const Fill *fill = &node->action.work.fill;
    if (node->action.type != CU_GRAPH_NODE_TYPE_MEMSET)
        return CUDA_ERROR_INVALID_VALUE;
    *result = (CUDA_MEMSET_NODE_PARAMS){fill->to.address,
                                        fill->to.pitch,
                                        fill->value,
                                        fill->element_size,
                                        fill->extent.width / fill->element_size,
                                        fill->extent.height};
    return CUDA_SUCCESS;
}

static CUresult get_host(const Node *node, CUDA_HOST_NODE_PARAMS *result)
{
    const Callback *callback = &node->action.work.callback;
    *result = (CUDA_HOST_NODE_PARAMS){callback->function, callback->argument};
    return node->action.type == CU_GRAPH_NODE_TYPE_HOST ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult get_child(const Node *node, Handle *graph)
{
    *graph = node->action.type == CU_GRAPH_NODE_TYPE_GRAPH ? node->action.child->handle : 0;
    return *graph ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult get_event(const Node *node, Handle *event)
{
    *event = node->action.event;
    return *event ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult get_freed(const Node *node, uint64_t *address)
{
    *address = node->action.work.kind == WORK_FREE ? node->action.work.address : 0;
    return *address ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

const Call node_query_calls[] = {
    CALL("cuGraphNodeGetType cudaGraphNodeGetType", "no", get_type, NEEDS_HEALTH),
    CALL("cuGraphKernelNodeGetParams cudaGraphKernelNodeGetParams", "no", get_kernel, NEEDS_HEALTH),
    CALL("cuGraphKernelNodeGetParams_v2", "no", get_kernel_v2, NEEDS_HEALTH),
    CALL("cudaGraphMemcpyNodeGetParams", "no", get_copy),
    CALL("cuGraphMemsetNodeGetParams cudaGraphMemsetNodeGetParams", "no", get_fill, NEEDS_HEALTH),
    CALL("cuGraphHostNodeGetParams cudaGraphHostNodeGetParams", "no", get_host, NEEDS_HEALTH),
    CALL("cuGraphChildGraphNodeGetGraph cudaGraphChildGraphNodeGetGraph", "no", get_child,
         NEEDS_HEALTH),
    CALL("cuGraphEventRecordNodeGetEvent cudaGraphEventRecordNodeGetEvent "
         "cuGraphEventWaitNodeGetEvent cudaGraphEventWaitNodeGetEvent",
         "no", get_event, NEEDS_HEALTH),
    CALL("cuGraphMemFreeNodeGetParams cudaGraphMemFreeNodeGetParams", "no", get_freed,
         NEEDS_HEALTH),
    {0},
};
