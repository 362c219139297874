// Building, copying and updating graphs.
#include "device/graph.h"

#include "base/reserve.h"
#include "device/capture.h"

Action action_of_work(Work work)
{
    static const CUgraphNodeType types[] = {
        [WORK_NOTHING] = CU_GRAPH_NODE_TYPE_EMPTY,      [WORK_LAUNCH] = CU_GRAPH_NODE_TYPE_KERNEL,
        [WORK_COPY] = CU_GRAPH_NODE_TYPE_MEMCPY,        [WORK_FILL] = CU_GRAPH_NODE_TYPE_MEMSET,
        [WORK_CALLBACK] = CU_GRAPH_NODE_TYPE_HOST,      [WORK_FREE] = CU_GRAPH_NODE_TYPE_MEM_FREE,
        [WORK_ALLOCATE] = CU_GRAPH_NODE_TYPE_MEM_ALLOC,
    };
    return (Action){types[work.kind], work};
}

void action_release(Action *action)
{
    work_release(&action->work);
    if (action->child)
        graph_free(action->child);
}

static Action duplicate(const Action *action)
{
    Action twin = *action;
    twin.work = work_duplicate(&action->work);
    twin.child = action->child ? graph_clone(action->child) : NULL;
    return twin;
}

static void set_action(Node *node, Action action)
{
    action_release(&node->action);
    node->action = action;
    if (action.child)
        action.child->is_part = true;
}

Graph *graph_new(void)
{
    Graph *graph = NEW(Graph);
    graph->handle = handle_open(HANDLE_GRAPH, graph);
    return graph;
}

static Node *add_node(Graph *graph, Action action, const Nodes *dependencies)
{
    Node *node = NEW(Node);
    *node = (Node){handle_open(HANDLE_NODE, node), .graph = graph, .index = graph->nodes.count};
    set_action(node, action);
    for (size_t at = 0; at < dependencies->count; at++)
        graph_connect(dependencies->items[at], node);
    LIST_ADD(&graph->nodes, node);
    return node;
}

Node *graph_add(Graph *graph, Action action, const Nodes *dependencies)
{
    if (action.work.kind == WORK_ALLOCATE)
        references_add(&graph->references, retained_new((Retained){.memory = action.work.address}));
    return add_node(graph, action, dependencies);
}

Graph *graph_clone(const Graph *graph)
{
    Graph *clone = graph_new();
    references_add_all(&clone->references, &graph->references);
    for (size_t at = 0; at < graph->nodes.count; at++) {
        const Node *node = graph->nodes.items[at];
        Node *copy = add_node(clone, duplicate(&node->action), &(Nodes){0});
        copy->original = node->handle;
        copy->is_disabled = node->is_disabled;
    }
    for (size_t at = 0; at < graph->nodes.count; at++)
        FOR_EACH_ITEM(from, &graph->nodes.items[at]->dependencies)
            LIST_ADD(&clone->nodes.items[at]->dependencies, clone->nodes.items[(*from)->index]);
    return clone;
}

static size_t size_of(const Graph *graph)
{
    enum { OVERHEAD = 256 }; // of a node, in lists, tables and the heap
    size_t size = 2 * graph->references.count * sizeof(void *);
    for (size_t at = 0; at < graph->nodes.count; at++) {
        const Node *node = graph->nodes.items[at];
        size += sizeof *node + OVERHEAD + node->action.work.byte_count +
                node->dependencies.capacity * sizeof(void *) +
                (node->action.child ? size_of(node->action.child) : 0);
    }
    return size;
}

CUresult graph_check_room(const Graph *graph)
{
    return reserve_has_room(size_of(graph)) ? CUDA_SUCCESS : no_memory_to("copy a graph");
}

static void free_node(Node *node)
{
    handle_close(node->handle);
    action_release(&node->action);
    LIST_FREE(&node->dependencies);
    free((void *)node->argument_pointers);
    free(node);
}

void graph_free(Graph *graph)
{
    capture_forget_graph(graph);
    FOR_EACH_ITEM(node, &graph->nodes)
        free_node(*node);
    handle_close(graph->handle);
    LIST_FREE(&graph->nodes);
    LIST_FREE(&graph->last_launch);
    references_release(&graph->references);
    free(graph->handles);
    free(graph);
}

static size_t position(const Nodes *nodes, const Node *node)
{
    size_t at = 0;
    while (at < nodes->count && nodes->items[at] != node)
        at++;
    return at;
}

bool nodes_contain(const Nodes *nodes, const Node *node)
{
    return position(nodes, node) < nodes->count;
}

void nodes_add_all(Nodes *nodes, const Nodes *added)
{
    for (size_t at = 0; at < added->count; at++)
        if (!nodes_contain(nodes, added->items[at]))
            LIST_ADD(nodes, added->items[at]);
}

static bool take_out(Nodes *nodes, const Node *node)
{
    size_t at = position(nodes, node);
    if (at == nodes->count)
        return false;
    LIST_REMOVE(nodes, at);
    return true;
}

void graph_remove(Node *node)
{
    Nodes *nodes = &node->graph->nodes;
    take_out(nodes, node);
    for (size_t at = 0; at < nodes->count; at++) {
        nodes->items[at]->index = at;
        graph_disconnect(node, nodes->items[at]);
    }
    free_node(node);
}

bool graph_connect(Node *from, Node *to)
{
    if (nodes_contain(&to->dependencies, from))
        return false;
    LIST_ADD(&to->dependencies, from);
    return true;
}

bool graph_disconnect(Node *from, Node *to)
{
    return take_out(&to->dependencies, from);
}

Node *graph_find_copy(const Graph *graph, Handle original)
{
    for (size_t at = 0; at < graph->nodes.count; at++) {
        Node *node = graph->nodes.items[at];
        if (node->original == original)
            return node;
    }
    return NULL;
}

static CUgraphExecUpdateResult compare_nodes(const Node *old, const Node *new)
{
    if (old->action.type != new->action.type)
        return CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
    if (old->dependencies.count != new->dependencies.count)
        return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
    for (size_t at = 0; at < old->dependencies.count; at++)
        if (old->dependencies.items[at]->index != new->dependencies.items[at]->index)
            return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
    return CU_GRAPH_EXEC_UPDATE_SUCCESS;
}

// An executable graph keeps its shape at every depth, and so stays without cycles.
static CUgraphExecUpdateResult compare_graphs(const Graph *old, const Graph *new, Handle *culprit)
{
    if (old->nodes.count != new->nodes.count)
        return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
    for (size_t at = 0; at < new->nodes.count; at++) {
        const Node *before = old->nodes.items[at], *after = new->nodes.items[at];
        CUgraphExecUpdateResult result = compare_nodes(before, after);
        if (result == CU_GRAPH_EXEC_UPDATE_SUCCESS && after->action.child)
            result = compare_graphs(before->action.child, after->action.child, culprit);
        if (result != CU_GRAPH_EXEC_UPDATE_SUCCESS) {
            *culprit = after->handle;
            return result;
        }
    }
    return CU_GRAPH_EXEC_UPDATE_SUCCESS;
}

static CUresult check_replacement(const Node *node, const Action *action)
{
    if (action->type != node->action.type)
        return mistake(CUDA_ERROR_INVALID_VALUE, "use the call that matches the node's type",
                       "%s is given a node of another type", caller()->name);
    Handle culprit;
    if (action->child && handle_object(HANDLE_EXECUTABLE, node->graph->handle) &&
        compare_graphs(node->action.child, action->child, &culprit) != CU_GRAPH_EXEC_UPDATE_SUCCESS)
        return mistake(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE,
                       "add the same nodes and edges in the same order, or instantiate again",
                       "%s is given a graph of another shape", caller()->name);
    return CUDA_SUCCESS;
}

CUresult node_replace_action(Node *node, Action action)
{
    CUresult error = check_replacement(node, &action);
    if (error == CUDA_SUCCESS)
        set_action(node, action);
    else
        action_release(&action);
    return error;
}

CUgraphExecUpdateResult graph_update(Graph *executable, const Graph *graph, Handle *culprit)
{
    *culprit = 0;
    CUgraphExecUpdateResult result = compare_graphs(executable, graph, culprit);
    if (result != CU_GRAPH_EXEC_UPDATE_SUCCESS)
        return result;
    for (size_t at = 0; at < graph->nodes.count; at++)
        set_action(executable->nodes.items[at], duplicate(&graph->nodes.items[at]->action));
    References old = executable->references;
    executable->references = (References){0};
    references_add_all(&executable->references, &graph->references);
    references_release(&old);
    return CU_GRAPH_EXEC_UPDATE_SUCCESS;
}
