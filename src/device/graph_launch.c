// Instantiating and launching graphs. Each node is ordered after its dependencies and nothing else,
// so a missing edge shows as a race.
#include "base/reserve.h"
#include "device/capture.h"
#include "device/copy.h"
#include "device/graph_memory.h"
#include "device/launch.h"
#include "device/loss.h"
#include "memory/condition.h"

// Puts every node after its dependencies, and otherwise keeps the order of creation. False if there
// is a cycle.
static bool sort(const Graph *graph, Nodes *sorted)
{
    size_t count = graph->nodes.count, before;
    bool *is_placed = NEW_ARRAY(bool, count + 1);
    do {
        before = sorted->count;
        for (size_t at = 0; at < count; at++) {
            Node *node = graph->nodes.items[at];
            bool is_ready = !is_placed[at];
            FOR_EACH_ITEM(from, &node->dependencies)
                is_ready = is_ready && is_placed[(*from)->index];
            if (is_ready) {
                is_placed[at] = true;
                LIST_ADD(sorted, node);
            }
        }
    } while (sorted->count > before && sorted->count < count);
    free(is_placed);
    return sorted->count == count;
}

static bool has_cycle(const Graph *graph)
{
    Nodes sorted = {0};
    bool found = !sort(graph, &sorted);
    FOR_EACH_ITEM(node, &sorted)
        found = found || ((*node)->action.child && has_cycle((*node)->action.child));
    LIST_FREE(&sorted);
    return found;
}

CUresult graph_instantiate(Handle *executable, const Graph *graph, uint64_t flags)
{
    if (flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH)
        return unsupported_with("a graph that is launched from the device");
    if (has_cycle(graph))
        return mistake(CUDA_ERROR_INVALID_VALUE, "remove one of the dependencies in the cycle",
                       "%s is given a graph with a cycle", caller()->name);
    TRY(graph_check_room(graph));
    Graph *copy = graph_clone(graph);
    handle_close(copy->handle);
    copy->flags = flags;
    *executable = copy->handle = handle_open(HANDLE_EXECUTABLE, copy);
    return CUDA_SUCCESS;
}

// What a node uses may have gone since the node was made.
static CUresult check_graph(const Graph *graph)
{
    for (size_t at = 0; at < graph->nodes.count; at++) {
        const Action *action = &graph->nodes.items[at]->action;
        void *event;
        if (graph->nodes.items[at]->is_disabled)
            continue;
        if (action->child)
            TRY(check_graph(action->child));
        if (action->condition && !condition_find(action->condition))
            return mistake(CUDA_ERROR_INVALID_VALUE, "create it for the graph that has the node",
                           "%s is given a graph whose condition has been destroyed",
                           caller()->name);
        if (action->event)
            TRY(handle_resolve(HANDLE_EVENT, action->event, &event));
        if (action->work.kind == WORK_LAUNCH && !launch_is_loaded(&action->work))
            return mistake(CUDA_ERROR_INVALID_VALUE, "keep a module for as long as a graph uses it",
                           "%s is given a graph whose kernel has been unloaded", caller()->name);
        if (action->work.kind == WORK_ALLOCATE && graph_memory_is_launched(action->work.address) &&
            !(graph->flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH))
            return mistake(
                CUDA_ERROR_INVALID_VALUE,
                "free it first, or instantiate with cudaGraphInstantiateFlagAutoFreeOnLaunch",
                "%s is given a graph whose memory from its last launch has not been freed",
                caller()->name);
        TRY(copy_check_again(&action->work));
    }
    return CUDA_SUCCESS;
}

static void submit_graph(const Graph *graph, WorkClock *clock, Context *context);

// What to submit next depends on the value, so the call waits for it. That orders nothing.
static uint32_t *condition_at(uint64_t address)
{
    queue_finish();
    return (uint32_t *)allocation_near(address)->bytes;
}

static void submit_conditional(const Action *action, WorkClock *clock, Context *context)
{
    const Nodes *bodies = &action->child->nodes;
    CUgraphConditionalNodeType type = action->condition_type;
    do {
        uint32_t value = *condition_at(action->condition);
        uint32_t chosen = type == CU_GRAPH_COND_TYPE_SWITCH ? value : !value;
        if (chosen >= bodies->count || context->sticky_error != CUDA_SUCCESS ||
            context->has_lost_work)
            return;
        submit_graph(bodies->items[chosen]->action.child, clock, context);
    } while (type == CU_GRAPH_COND_TYPE_WHILE);
}

// Once a launch, also for the conditions that belong to a loop's body.
static void assign_defaults(const Graph *graph)
{
    for (size_t at = 0; at < graph->references.count; at++) {
        const Retained *retained = graph->references.items[at];
        if (retained->has_default)
            *condition_at(retained->condition) = retained->default_value;
    }
    for (size_t at = 0; at < graph->nodes.count; at++)
        if (graph->nodes.items[at]->action.child)
            assign_defaults(graph->nodes.items[at]->action.child);
}

static void submit_action(const Action *action, WorkClock *clock, Context *context)
{
    Event *event = handle_object(HANDLE_EVENT, action->event);
    if (action->event && !event) // another thread has destroyed it since the launch began
        return;
    if (action->condition) {
        submit_conditional(action, clock, context);
    } else if (action->child) {
        submit_graph(action->child, clock, context);
    } else if (action->type == CU_GRAPH_NODE_TYPE_EVENT_RECORD) {
        event_record_after(event, clock);
    } else if (action->type == CU_GRAPH_NODE_TYPE_WAIT_EVENT) {
        work_clock_join(clock, &event->clock);
    } else if (action->work.kind != WORK_NOTHING) {
        Work work = work_duplicate(&action->work);
        if (work.kind == WORK_LAUNCH)
            launch_count(&work);
        if (work.kind == WORK_ALLOCATE || work.kind == WORK_FREE)
            graph_memory_set_launched(work.address, work.kind == WORK_ALLOCATE);
        submit_after(clock, context, STREAM_GRAPH_BRANCH, work);
    }
}

static void lose_node(const Node *node, Context *context)
{
    const Action *action = &node->action;
    if (node->is_disabled)
        return;
    if (!context->has_lost_work)
        no_memory_to("launch a graph");
    context->has_lost_work = true;
    loss_note();
    if (action->work.kind == WORK_LAUNCH)
        loss_note_launch(action->work.launch.kernel->name);
    for (size_t at = 0; action->child && at < action->child->nodes.count; at++)
        lose_node(action->child->nodes.items[at], context);
}

static void submit_graph(const Graph *graph, WorkClock *clock, Context *context)
{
    Nodes sorted = {0};
    sort(graph, &sorted);
    WorkClock *clocks = NEW_ARRAY(WorkClock, sorted.count + 1);
    FOR_EACH_ITEM(node, &sorted) {
        if (reserve_is_short()) {
            lose_node(*node, context);
            continue;
        }
        WorkClock *own = &clocks[(*node)->index];
        work_clock_assign(own, clock);
        FOR_EACH_ITEM(from, &(*node)->dependencies)
            work_clock_join(own, &clocks[(*from)->index]);
        if (!(*node)->is_disabled)
            submit_action(&(*node)->action, own, context);
    }
    for (size_t at = 0; at < sorted.count; at++) {
        work_clock_join(clock, &clocks[at]);
        LIST_FREE(&clocks[at]);
    }
    free(clocks);
    LIST_FREE(&sorted);
}

CUresult graph_launch(Graph *executable, Stream *stream)
{
    if (stream->capture)
        TRY(graph_check_room(executable));
    if (stream->capture)
        return capture_action(
            stream, (Action){.type = CU_GRAPH_NODE_TYPE_GRAPH, .child = graph_clone(executable)});
    TRY(capture_check_implicit_order(stream));
    TRY(check_graph(executable));
    queue_begin_use(executable->handle);
    queue_begin_use(stream->handle);
    assign_defaults(executable);
    WorkClock *clock = stream_begin(stream);
    work_clock_join(clock, &executable->last_launch);
    submit_graph(executable, clock, stream->context);
    work_clock_assign(&executable->last_launch, clock);
    stream_advance(stream);
    queue_end_use(stream->handle);
    queue_end_use(executable->handle);
    queue_start();
    queue_linger();
    return CUDA_SUCCESS;
}
