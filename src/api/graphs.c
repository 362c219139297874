// Calls about graphs as a whole: their edges, and executable graphs.
#include <string.h>

#include "api/nodes.h"
#include "device/capture.h"

// Edges may carry data since CUDA 12.3, in the calls with the suffix _v2 and in all of CUDA 13.
// Every edge is kept as a full dependency, which is the strongest kind.

CUresult nodes_resolve(Nodes *nodes, const Graph *graph, const Handle *handles, size_t count)
{
    for (size_t at = 0; at < count; at++) {
        Node *node;
        TRY(handle_resolve(HANDLE_NODE, handles ? handles[at] : 0, (void **)&node));
        if (node->graph != graph)
            return mistake(CUDA_ERROR_INVALID_VALUE, "a dependency cannot leave its graph",
                           "%s is given a node of another graph", caller()->name);
        if (nodes_contain(nodes, node))
            return mistake(CUDA_ERROR_INVALID_VALUE, "name each node once; none depends on itself",
                           "%s is given a node twice", caller()->name);
        LIST_ADD(nodes, node);
    }
    return CUDA_SUCCESS;
}

CUresult node_in_executable(Node **node, const Graph *executable, Handle original)
{
    *node = graph_find_copy(executable, original);
    if (*node)
        return CUDA_SUCCESS;
    return mistake(CUDA_ERROR_INVALID_VALUE, "name a node of the graph that was instantiated",
                   "%s is given a node that the executable graph does not have", caller()->name);
}

static CUresult create(Handle *handle, unsigned flags)
{
    TRY(check_flags(flags, 0));
    *handle = graph_new()->handle;
    return CUDA_SUCCESS;
}

static CUresult clone_graph(Handle *handle, const Graph *graph)
{
    TRY(graph_check_room(graph));
    *handle = graph_clone(graph)->handle;
    return CUDA_SUCCESS;
}

static CUresult destroy(Graph *graph)
{
    TRY(capture_check_graph(graph));
    if (graph->is_part)
        return mistake(CUDA_ERROR_INVALID_VALUE, "it goes with its node",
                       "%s is given the graph of a child graph node", caller()->name);
    graph_free(graph);
    return CUDA_SUCCESS;
}

static CUresult destroy_node(Node *node)
{
    TRY(capture_check_graph(node->graph));
    graph_remove(node);
    return CUDA_SUCCESS;
}

static CUresult find_in_clone(Handle *handle, Handle original, const Graph *clone)
{
    const Node *node = graph_find_copy(clone, original);
    *handle = node ? node->handle : 0;
    return node ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult nodes_give(const Nodes *nodes, Handle *handles, size_t *count)
{
    for (size_t at = 0; handles && at < *count; at++)
        handles[at] = at < nodes->count ? nodes->items[at]->handle : 0;
    *count = handles ? LESSER(*count, nodes->count) : nodes->count;
    return CUDA_SUCCESS;
}

static CUresult give_and_free(Nodes *nodes, Handle *handles, size_t *count)
{
    nodes_give(nodes, handles, count);
    LIST_FREE(nodes);
    return CUDA_SUCCESS;
}

static CUresult clear_edge_data(CUgraphEdgeData *data, size_t count)
{
    if (data)
        memset(data, 0, count * sizeof *data);
    return CUDA_SUCCESS;
}

static CUresult get_nodes(const Graph *graph, Handle *handles, size_t *count)
{
    return nodes_give(&graph->nodes, handles, count);
}

static CUresult get_roots(Graph *graph, Handle *handles, size_t *count)
{
    Nodes roots = {0};
    FOR_EACH_ITEM(node, &graph->nodes)
        if (!(*node)->dependencies.count)
            LIST_ADD(&roots, *node);
    return give_and_free(&roots, handles, count);
}

static CUresult get_dependencies(const Node *node, Handle *handles, size_t *count)
{
    return nodes_give(&node->dependencies, handles, count);
}

static CUresult get_dependencies_v2(const Node *node, Handle *handles, CUgraphEdgeData *data,
                                    size_t *count)
{
    get_dependencies(node, handles, count);
    return clear_edge_data(data, *count);
}

static CUresult get_dependents(const Node *node, Handle *handles, size_t *count)
{
    Nodes dependents = {0};
    FOR_EACH_ITEM(other, &node->graph->nodes)
        if (nodes_contain(&(*other)->dependencies, node))
            LIST_ADD(&dependents, *other);
    return give_and_free(&dependents, handles, count);
}

static CUresult get_dependents_v2(const Node *node, Handle *handles, CUgraphEdgeData *data,
                                  size_t *count)
{
    get_dependents(node, handles, count);
    return clear_edge_data(data, *count);
}

static CUresult get_edges(Graph *graph, Handle *from, Handle *to, size_t *count)
{
    Nodes sources = {0}, targets = {0};
    FOR_EACH_ITEM(node, &graph->nodes) {
        FOR_EACH_ITEM(source, &(*node)->dependencies) {
            LIST_ADD(&sources, *source);
            LIST_ADD(&targets, *node);
        }
    }
    give_and_free(&sources, from, &(size_t){*count});
    return give_and_free(&targets, to, count);
}

static CUresult get_edges_v2(Graph *graph, Handle *from, Handle *to, CUgraphEdgeData *data,
                             size_t *count)
{
    get_edges(graph, from, to, count);
    return clear_edge_data(data, *count);
}

static CUresult change_edge(const Graph *graph, Handle from, Handle to, bool adds)
{
    Nodes ends = {0};
    CUresult error = nodes_resolve(&ends, graph, (Handle[]){from, to}, 2);
    if (ends.count == 2 && !(adds ? graph_connect : graph_disconnect)(ends.items[0], ends.items[1]))
        error = mistake(CUDA_ERROR_INVALID_VALUE, "add and remove each dependency once",
                        "%s is given a dependency that %s", caller()->name,
                        adds ? "exists already" : "does not exist");
    LIST_FREE(&ends);
    return error;
}

static CUresult change_edges(const Graph *graph, const Handle *from, const Handle *to, size_t count)
{
    bool adds = strstr(caller()->name, "Add");
    for (size_t at = 0; at < count; at++)
        TRY(change_edge(graph, from ? from[at] : 0, to ? to[at] : 0, adds));
    return CUDA_SUCCESS;
}

static CUresult change_edges_v2(const Graph *graph, const Handle *from, const Handle *to,
                                const CUgraphEdgeData *data, size_t count)
{
    (void)data;
    return change_edges(graph, from, to, count);
}

// Before CUDA 12 the call has an error node and a log where it now has flags.
static CUresult instantiate(Handle *executable, const Graph *graph, uint64_t flags)
{
    return graph_instantiate(executable, graph, caller()->runtime >= 12 ? flags : 0);
}

static CUresult instantiate_with(Handle *executable, const Graph *graph,
                                 CUDA_GRAPH_INSTANTIATE_PARAMS *parameters)
{
    CUresult error = graph_instantiate(executable, graph, parameters->flags);
    parameters->hErrNode_out = NULL;
    parameters->result_out = error ? CUDA_GRAPH_INSTANTIATE_ERROR : CUDA_GRAPH_INSTANTIATE_SUCCESS;
    return error;
}

static CUresult get_flags(const Graph *executable, uint64_t *flags)
{
    *flags = executable->flags & ~(uint64_t)CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD;
    return CUDA_SUCCESS;
}

// A refused update is no mistake: programs try one, and instantiate again if it fails.
static CUresult update_11(Graph *executable, const Graph *graph, Handle *culprit,
                          CUgraphExecUpdateResult *result)
{
    TRY(graph_check_room(graph));
    Handle node;
    CUgraphExecUpdateResult outcome = graph_update(executable, graph, &node);
    if (culprit)
        *culprit = node;
    if (result)
        *result = outcome;
    return outcome ? CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE : CUDA_SUCCESS;
}

static CUresult update(Graph *executable, const Graph *graph, CUgraphExecUpdateResultInfo *info,
                       CUgraphExecUpdateResult *result)
{
    if (caller()->runtime == 11 || !info)
        return update_11(executable, graph, (Handle *)info,
                         caller()->runtime == 11 ? result : NULL);
    info->errorFromNode = NULL;
    return update_11(executable, graph, (Handle *)&info->errorNode, &info->result);
}

static CUresult set_enabled(const Graph *executable, Handle original, unsigned is_enabled)
{
    Node *node;
    TRY(node_in_executable(&node, executable, original));
    CUgraphNodeType type = node->action.type;
    if (type != CU_GRAPH_NODE_TYPE_KERNEL && type != CU_GRAPH_NODE_TYPE_MEMCPY &&
        type != CU_GRAPH_NODE_TYPE_MEMSET)
        return mistake(CUDA_ERROR_INVALID_VALUE, "only launches, copies and fills can be disabled",
                       "%s is given a node of another type", caller()->name);
    node->is_disabled = !is_enabled;
    return CUDA_SUCCESS;
}

static CUresult get_enabled(const Graph *executable, Handle original, unsigned *is_enabled)
{
    Node *node;
    TRY(node_in_executable(&node, executable, original));
    *is_enabled = !node->is_disabled;
    return CUDA_SUCCESS;
}

const Call graph_calls[] = {
    CALL("cuGraphCreate cudaGraphCreate", "o", create, NEEDS_HEALTH),
    CALL("cuGraphClone cudaGraphClone", "og", clone_graph, NEEDS_HEALTH),
    CALL("cuGraphDestroy cudaGraphDestroy", "g", destroy, NEEDS_HEALTH),
    CALL("cuGraphExecDestroy cudaGraphExecDestroy", "x", destroy, NEEDS_HEALTH),
    CALL("cuGraphDestroyNode cudaGraphDestroyNode", "n", destroy_node, NEEDS_HEALTH),
    CALL("cuGraphNodeFindInClone cudaGraphNodeFindInClone", "o.g", find_in_clone, NEEDS_HEALTH),
    CALL("cuGraphGetNodes cudaGraphGetNodes", "g.o", get_nodes, NEEDS_HEALTH),
    CALL("cuGraphGetRootNodes cudaGraphGetRootNodes", "g.o", get_roots, NEEDS_HEALTH),
    CALL("cuGraphNodeGetDependencies_v2 cudaGraphNodeGetDependencies_v2 "
         "cudaGraphNodeGetDependencies@13",
         "n..o", get_dependencies_v2, NEEDS_HEALTH),
    CALL("cuGraphNodeGetDependencies cudaGraphNodeGetDependencies", "n.o", get_dependencies,
         NEEDS_HEALTH),
    CALL("cuGraphNodeGetDependentNodes_v2 cudaGraphNodeGetDependentNodes_v2 "
         "cudaGraphNodeGetDependentNodes@13",
         "n..o", get_dependents_v2, NEEDS_HEALTH),
    CALL("cuGraphNodeGetDependentNodes cudaGraphNodeGetDependentNodes", "n.o", get_dependents,
         NEEDS_HEALTH),
    CALL("cuGraphGetEdges_v2 cudaGraphGetEdges_v2 cudaGraphGetEdges@13", "g...o", get_edges_v2,
         NEEDS_HEALTH),
    CALL("cuGraphGetEdges cudaGraphGetEdges", "g..o", get_edges, NEEDS_HEALTH),
    CALL("cuGraphAddDependencies_v2 cudaGraphAddDependencies_v2 cudaGraphAddDependencies@13 "
         "cuGraphRemoveDependencies_v2 cudaGraphRemoveDependencies_v2 "
         "cudaGraphRemoveDependencies@13",
         "g", change_edges_v2, NEEDS_HEALTH),
    CALL("cuGraphAddDependencies cudaGraphAddDependencies cuGraphRemoveDependencies "
         "cudaGraphRemoveDependencies",
         "g", change_edges, NEEDS_HEALTH),
    CALL("cuGraphInstantiate+ cudaGraphInstantiate", "og", instantiate),
    CALL("cuGraphInstantiateWithFlags cudaGraphInstantiateWithFlags", "og", graph_instantiate),
    CALL("cuGraphInstantiateWithParams cudaGraphInstantiateWithParams", "ogo", instantiate_with),
    CALL("cuGraphExecGetFlags cudaGraphExecGetFlags", "xo", get_flags, NEEDS_HEALTH),
    CALL("cuGraphExecUpdate", "xg", update_11, NEEDS_HEALTH),
    CALL("cuGraphExecUpdate_v2 cudaGraphExecUpdate", "xg", update, NEEDS_HEALTH),
    CALL("cuGraphNodeSetEnabled cudaGraphNodeSetEnabled", "x", set_enabled, NEEDS_HEALTH),
    CALL("cuGraphNodeGetEnabled cudaGraphNodeGetEnabled", "x.o", get_enabled, NEEDS_HEALTH),
    CALL("cuGraphUpload cudaGraphUpload", "xs", accept_hint, NEEDS_HEALTH),
    CALL("cuGraphLaunch cudaGraphLaunch", "xs", graph_launch, NEEDS_HEALTH),
    {0},
};
