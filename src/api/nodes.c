// Calls that add graph nodes and change them. Each type of node has three calls that end in the
// same arguments: one adds a node, one changes it, and one changes it in an executable graph.
#include "api/nodes.h"

#include <string.h>

#include "api/copy_requests.h"
#include "device/buffer.h"
#include "device/event.h"
#include "device/launch.h"
#include "device/registry.h"
#include "memory/condition.h"

// Makes an action from the words of those last arguments.
typedef CUresult Reader(Action *action, const uint64_t *words);

static CUresult add(Reader *read, Graph *graph, const uint64_t *words)
{
    Handle *handle = (Handle *)words[0];
    Nodes dependencies = {0};
    Action action = {0};
    CUresult error = nodes_resolve(&dependencies, graph, (const Handle *)words[2], words[3]);
    if (error == CUDA_SUCCESS)
        error = read(&action, words + 4);
    if (error == CUDA_SUCCESS)
        *handle = graph_add(graph, action, &dependencies)->handle;
    LIST_FREE(&dependencies);
    return error;
}

static CUresult change(Reader *read, Node *node, const uint64_t *words)
{
    CUgraphNodeType type = node->action.type;
    if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC || type == CU_GRAPH_NODE_TYPE_MEM_FREE)
        return mistake(CUDA_ERROR_NOT_SUPPORTED, "build a new graph",
                       "%s cannot change a node that allocates or frees", caller()->name);
    Action action = {0};
    TRY(read(&action, words));
    return node_replace_action(node, action);
}

static CUresult serve(Reader *read, const uint64_t *words)
{
    const char *name = caller()->name;
    void *object;
    if (strstr(name, "GraphAdd")) {
        if (!words[0])
            return mistake(CUDA_ERROR_INVALID_VALUE, "pass the address of a variable for the node",
                           "argument 1 of %s is a null pointer", name);
        TRY(handle_resolve(HANDLE_GRAPH, words[1], &object));
        return add(read, object, words);
    }
    if (!strstr(name, "GraphExec")) {
        TRY(handle_resolve(HANDLE_NODE, words[0], &object));
        return change(read, object, words + 1);
    }
    Node *node;
    TRY(handle_resolve(HANDLE_EXECUTABLE, words[0], &object));
    TRY(node_in_executable(&node, object, words[1]));
    return change(read, node, words + 2);
}

static CUresult check_parameters(uint64_t word)
{
    if (word)
        return CUDA_SUCCESS;
    return mistake(CUDA_ERROR_INVALID_VALUE, "pass the address of the node's parameters",
                   "%s is given a null pointer for the parameters", caller()->name);
}

static CUresult read_empty(Action *action, const uint64_t *words)
{
    (void)words;
    *action = action_of_work(work_new(WORK_NOTHING));
    return CUDA_SUCCESS;
}

// The runtime's parameters are laid out like the start of the driver's.
static CUresult read_kernel(Action *action, const uint64_t *words)
{
    TRY(check_parameters(words[0]));
    const CUDA_KERNEL_NODE_PARAMS *given = (const CUDA_KERNEL_NODE_PARAMS *)words[0];
    LaunchRequest request = {NULL,
                             {given->gridDimX, given->gridDimY, given->gridDimZ},
                             {given->blockDimX, given->blockDimY, given->blockDimZ},
                             given->sharedMemBytes,
                             given->kernelParams,
                             given->extra};
    Handle kernel = given->func || caller()->runtime ? (Handle)given->func : (Handle)given->kern;
    TRY(registry_find_kernel(kernel, &request.kernel));
    *action = (Action){CU_GRAPH_NODE_TYPE_KERNEL};
    return launch_prepare(&action->work, &request);
}

static CUresult copy_action(Action *action, const CopyRequest *request)
{
    *action = (Action){CU_GRAPH_NODE_TYPE_MEMCPY};
    return copy_prepare(&action->work, request->copy, request->direction);
}

static CUresult read_copy(Action *action, const uint64_t *words)
{
    CopyRequest request;
    TRY(check_parameters(words[0]));
    TRY(caller()->runtime ? request_runtime_3d(&request, (const void *)words[0])
                          : request_driver_3d(&request, (const void *)words[0]));
    return copy_action(action, &request);
}

static CUresult read_linear_copy(Action *action, const uint64_t *words)
{
    CopyRequest request;
    TRY(request_linear(&request, words[0], words[1], words[2], (enum cudaMemcpyKind)words[3]));
    return copy_action(action, &request);
}

static CUresult read_copy_to_symbol(Action *action, const uint64_t *words)
{
    CopyRequest request;
    TRY(request_to_symbol(&request, (const void *)words[0], words[1], words[2], words[3],
                          (enum cudaMemcpyKind)words[4]));
    return copy_action(action, &request);
}

static CUresult read_copy_from_symbol(Action *action, const uint64_t *words)
{
    CopyRequest request;
    TRY(request_from_symbol(&request, words[0], (const void *)words[1], words[2], words[3],
                            (enum cudaMemcpyKind)words[4]));
    return copy_action(action, &request);
}

static CUresult read_fill(Action *action, const uint64_t *words)
{
    TRY(check_parameters(words[0]));
    const CUDA_MEMSET_NODE_PARAMS *given = (const CUDA_MEMSET_NODE_PARAMS *)words[0];
    unsigned size = given->elementSize;
    if ((size != 1 && size != 2 && size != 4) || given->width > DEVICE_MEMORY)
        return mistake(CUDA_ERROR_INVALID_VALUE, "an element has 1, 2 or 4 bytes",
                       "%s is given rows of %zu elements of %u bytes", caller()->name, given->width,
                       size);
    *action = (Action){CU_GRAPH_NODE_TYPE_MEMSET};
    Extent extent = {given->width * size, given->height, 1};
    return fill_prepare(&action->work,
                        (Fill){{given->dst, given->pitch}, extent, given->value, size});
}

static CUresult read_host(Action *action, const uint64_t *words)
{
    TRY(check_parameters(words[0]));
    const CUDA_HOST_NODE_PARAMS *given = (const CUDA_HOST_NODE_PARAMS *)words[0];
    *action = action_of_work(work_new(WORK_CALLBACK));
    action->work.callback = (Callback){.function = given->fn, .argument = given->userData};
    return CUDA_SUCCESS;
}

static CUresult read_child(Action *action, const uint64_t *words)
{
    void *child;
    TRY(handle_resolve(HANDLE_GRAPH, words[0], &child));
    TRY(graph_check_room(child));
    *action = (Action){CU_GRAPH_NODE_TYPE_GRAPH, .child = graph_clone(child)};
    return CUDA_SUCCESS;
}

static CUresult read_record(Action *action, const uint64_t *words)
{
    void *event;
    *action = (Action){CU_GRAPH_NODE_TYPE_EVENT_RECORD, .event = words[0]};
    return handle_resolve(HANDLE_EVENT, words[0], &event);
}

static CUresult read_wait(Action *action, const uint64_t *words)
{
    TRY(read_record(action, words));
    action->type = CU_GRAPH_NODE_TYPE_WAIT_EVENT;
    return CUDA_SUCCESS;
}

// The memory has its address from now on, and is undefined again after each free node.
static CUresult read_allocation(Action *action, const uint64_t *words)
{
    TRY(check_parameters(words[0]));
    CUDA_MEM_ALLOC_NODE_PARAMS *given = (CUDA_MEM_ALLOC_NODE_PARAMS *)words[0];
    Allocation *allocation = buffer_new(ALLOCATION_DEVICE, GREATER(given->bytesize, 1), 0);
    if (!allocation)
        return CUDA_ERROR_OUT_OF_MEMORY;
    allocation->owner->belongs_to_graph = true;
    *action = action_of_work(work_new(WORK_ALLOCATE));
    given->dptr = action->work.address = allocation->address;
    return CUDA_SUCCESS;
}

static CUresult read_free(Action *action, const uint64_t *words)
{
    const Allocation *allocation = buffer_at(words[0]);
    if (!allocation || allocation->address != words[0] || !allocation->owner ||
        !allocation->owner->belongs_to_graph)
        return mistake(CUDA_ERROR_INVALID_VALUE, "pass the address that an allocation node gave",
                       "%s is given memory that no graph allocates", caller()->name);
    *action = action_of_work(work_new(WORK_FREE));
    action->work.address = words[0];
    return CUDA_SUCCESS;
}

// The handles of the bodies last as long as the node's graph.
static CUresult read_conditional(Action *action, CUDA_CONDITIONAL_NODE_PARAMS *given)
{
    unsigned most = given->type == CU_GRAPH_COND_TYPE_IF      ? 2
                    : given->type == CU_GRAPH_COND_TYPE_WHILE ? 1
                                                              : UINT16_MAX;
    if (!condition_find(given->handle) || !given->size || given->size > most)
        return mistake(CUDA_ERROR_INVALID_VALUE,
                       "pass a handle from cudaGraphConditionalHandleCreate; `if` has one or two "
                       "bodies, and `while` has one",
                       "%s is given no condition, or the wrong number of bodies", caller()->name);
    Graph *bodies = graph_new();
    bodies->handles = NEW_ARRAY(Handle, given->size);
    for (unsigned at = 0; at < given->size; at++) {
        Action body = {CU_GRAPH_NODE_TYPE_GRAPH, .child = graph_new()};
        bodies->handles[at] = graph_add(bodies, body, &(Nodes){0})->action.child->handle;
    }
    given->phGraph_out = (CUgraph *)bodies->handles;
    *action = (Action){CU_GRAPH_NODE_TYPE_CONDITIONAL, .child = bodies, .condition = given->handle,
                       .condition_type = given->type};
    return CUDA_SUCCESS;
}

// The parameters that have a type: each member of the union starts like the older struct.
static CUresult read_any(Action *action, const uint64_t *words)
{
    TRY(check_parameters(words[0]));
    const CUgraphNodeParams *given = (const CUgraphNodeParams *)words[0];
    uint64_t member = (uint64_t)&given->kernel;
    switch (given->type) {
    case CU_GRAPH_NODE_TYPE_EMPTY:
        return read_empty(action, words);
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return read_kernel(action, &member);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        return read_copy(action, &(uint64_t){(uint64_t)&given->memcpy.copyParams});
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return read_fill(action, &member);
    case CU_GRAPH_NODE_TYPE_HOST:
        return read_host(action, &member);
    case CU_GRAPH_NODE_TYPE_GRAPH:
        return read_child(action, &(uint64_t){(uint64_t)given->graph.graph});
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        return read_record(action, &(uint64_t){(uint64_t)given->eventRecord.event});
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
        return read_wait(action, &(uint64_t){(uint64_t)given->eventWait.event});
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        return read_allocation(action, &member);
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        return read_free(action, &(uint64_t){given->free.dptr});
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
        return read_conditional(action, (CUDA_CONDITIONAL_NODE_PARAMS *)member);
    default:
        return unsupported_with("this type of node");
    }
}

#define SERVE_WITH(reader, function)                \
    static CUresult function(const uint64_t *words) \
    {                                               \
        return serve(reader, words);                \
    }
SERVE_WITH(read_empty, empty_node)
SERVE_WITH(read_kernel, kernel_node)
SERVE_WITH(read_copy, copy_node)
SERVE_WITH(read_linear_copy, linear_copy_node)
SERVE_WITH(read_copy_to_symbol, copy_to_symbol_node)
SERVE_WITH(read_copy_from_symbol, copy_from_symbol_node)
SERVE_WITH(read_fill, fill_node)
SERVE_WITH(read_host, host_node)
SERVE_WITH(read_child, child_node)
SERVE_WITH(read_record, record_node)
SERVE_WITH(read_wait, wait_node)
SERVE_WITH(read_allocation, allocation_node)
SERVE_WITH(read_free, free_node)
SERVE_WITH(read_any, any_node)

// The edges' data stands between the dependencies and their count.
static CUresult any_node_v2(const uint64_t *words)
{
    return any_node((uint64_t[]){words[0], words[1], words[2], words[4], words[5]});
}

// The three calls for one type of node, in one API.
#define NODE_CALLS(api, type, setter)                                                     \
    api "GraphAdd" type "Node+ " api "Graph" type "Node" setter "+ " api "GraphExec" type \
        "Node" setter "+ "
#define IN_BOTH(type, setter) NODE_CALLS("cu", type, setter) NODE_CALLS("cuda", type, setter)
#define COPY_CALLS(form)                                               \
    "cudaGraphAddMemcpyNode" form " cudaGraphMemcpyNodeSetParams" form \
    " cudaGraphExecMemcpyNodeSetParams" form

const Call node_calls[] = {
    CALL("cuGraphAddEmptyNode cudaGraphAddEmptyNode", "*", empty_node, NEEDS_HEALTH),
    CALL(IN_BOTH("Kernel", "SetParams"), "*", kernel_node),
    CALL(IN_BOTH("Memcpy", "SetParams"), "*", copy_node, NEEDS_HEALTH),
    CALL(IN_BOTH("Memset", "SetParams"), "*", fill_node, NEEDS_HEALTH),
    CALL(IN_BOTH("Host", "SetParams"), "*", host_node, NEEDS_HEALTH),
    CALL(IN_BOTH("EventRecord", "SetEvent"), "*", record_node, NEEDS_HEALTH),
    CALL(IN_BOTH("EventWait", "SetEvent"), "*", wait_node, NEEDS_HEALTH),
    CALL("cuGraphAddMemAllocNode cudaGraphAddMemAllocNode", "*", allocation_node),
    CALL("cuGraphAddMemFreeNode cudaGraphAddMemFreeNode", "*", free_node),
    CALL(COPY_CALLS("1D"), "*", linear_copy_node),
    CALL(COPY_CALLS("ToSymbol"), "*", copy_to_symbol_node),
    CALL(COPY_CALLS("FromSymbol"), "*", copy_from_symbol_node),
    CALL("cuGraphAddChildGraphNode cudaGraphAddChildGraphNode cuGraphExecChildGraphNodeSetParams "
         "cudaGraphExecChildGraphNodeSetParams",
         "*", child_node, NEEDS_HEALTH),
    CALL("cuGraphAddNode_v2 cudaGraphAddNode_v2 cudaGraphAddNode@13", "*", any_node_v2),
    CALL(IN_BOTH("", "SetParams"), "*", any_node),
    {0},
};
