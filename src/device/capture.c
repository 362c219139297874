// The rules of stream capture, after "Creating a graph using stream capture" in the CUDA
// programming guide.
#include "device/capture.h"

static LIST(Capture *) captures;
static uint64_t last_id;

static void join(Capture *capture, Stream *stream)
{
    stream->capture = capture;
    stream->frontier.count = 0;
    LIST_ADD(&capture->streams, stream);
}

CUstreamCaptureMode *capture_thread_mode(void)
{
    static _Thread_local CUstreamCaptureMode mode;
    return &mode;
}

static bool is_of_this_thread(const Capture *capture)
{
    return capture->thread == capture_thread_mode();
}

CUresult capture_begin(Stream *stream, Graph *graph, const Nodes *dependencies,
                       CUstreamCaptureMode mode)
{
    if ((unsigned)mode > CU_STREAM_CAPTURE_MODE_RELAXED)
        return mistake(CUDA_ERROR_INVALID_VALUE, "pass a cudaStreamCaptureMode",
                       "%s is given the mode %d", caller()->name, mode);
    if (stream->kind == STREAM_LEGACY)
        return mistake(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                       "capture a stream that you created, or cudaStreamPerThread",
                       "%s is given the default stream", caller()->name);
    if (stream->capture)
        return mistake(CUDA_ERROR_ILLEGAL_STATE, "end the first capture before you begin another",
                       "%s is given a stream that is being captured", caller()->name);
    Capture *capture = NEW(Capture);
    *capture = (Capture){++last_id,    graph ? graph : graph_new(),     stream,
                         .mode = mode, .thread = capture_thread_mode(), .owns_graph = !graph};
    LIST_ADD(&captures, capture);
    join(capture, stream);
    nodes_add_all(&stream->frontier, dependencies);
    return CUDA_SUCCESS;
}

static void dissolve(Capture *capture, bool keeps_graph)
{
    FOR_EACH_ITEM(stream, &capture->streams)
        (*stream)->capture = NULL;
    FOR_EACH_ITEM(active, &captures)
        if (*active == capture)
            *active = captures.items[--captures.count];
    if (capture->owns_graph && !keeps_graph)
        graph_free(capture->graph);
    LIST_FREE(&capture->streams);
    arena_release(&capture->answers);
    free(capture);
}

// Whether the origin stream comes after all the work of the other streams.
static bool is_joined(const Capture *capture)
{
    bool *is_reached = NEW_ARRAY(bool, capture->graph->nodes.count + 1);
    Nodes pending = {0};
    nodes_add_all(&pending, &capture->origin->frontier);
    while (pending.count) {
        Node *node = pending.items[--pending.count];
        if (!is_reached[node->index])
            FOR_EACH_ITEM(from, &node->dependencies)
                LIST_ADD(&pending, *from);
        is_reached[node->index] = true;
    }
    bool joined = true;
    for (size_t at = 0; at < capture->streams.count; at++)
        FOR_EACH_ITEM(node, &capture->streams.items[at]->frontier)
            joined = joined && is_reached[(*node)->index];
    LIST_FREE(&pending);
    free(is_reached);
    return joined;
}

CUresult capture_end(Stream *stream, Handle *graph)
{
    Capture *capture = stream->capture;
    if (capture && capture->origin != stream)
        capture->is_invalidated = true;
    if (!capture || capture->origin != stream)
        return mistake(capture ? CUDA_ERROR_STREAM_CAPTURE_UNMATCHED : CUDA_ERROR_ILLEGAL_STATE,
                       "end a capture in the stream where it began",
                       "%s is given a stream in which no capture began", caller()->name);
    CUresult error = capture->is_invalidated ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && !is_of_this_thread(capture))
        error = mistake(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD,
                        "end it on the same thread, or begin it with cudaStreamCaptureModeRelaxed",
                        "%s is called on another thread than the capture began on", caller()->name);
    if (error == CUDA_SUCCESS && !is_joined(capture))
        error =
            mistake(CUDA_ERROR_STREAM_CAPTURE_UNJOINED,
                    "record an event at the end of each forked stream, and make the first stream "
                    "wait for it",
                    "the capture ends while a forked stream has not been joined");
    if (graph)
        *graph = error == CUDA_SUCCESS ? capture->graph->handle : 0;
    dissolve(capture, graph && error == CUDA_SUCCESS);
    return error;
}

void capture_leave(Stream *stream)
{
    Capture *capture = stream->capture;
    if (capture && capture->origin == stream) {
        dissolve(capture, false);
    } else if (capture) {
        FOR_EACH_ITEM(member, &capture->streams)
            if (*member == stream)
                *member = capture->streams.items[--capture->streams.count];
    }
}

CUresult capture_action(Stream *stream, Action action)
{
    if (stream->capture->is_invalidated) {
        action_release(&action);
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    }
    Node *node = graph_add(stream->capture->graph, action, &stream->frontier);
    stream->frontier.count = 0;
    LIST_ADD(&stream->frontier, node);
    return CUDA_SUCCESS;
}

static CUresult invalidate(Capture *capture, CUresult error, const char *help, const char *how)
{
    if (capture->is_invalidated)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    capture->is_invalidated = true;
    return mistake(error, help, "%s %s", caller()->name, how);
}

CUresult capture_work(Stream *stream, Work work)
{
    if (work.kind == WORK_CALLBACK && work.callback.with_status)
        return invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                          "use cudaLaunchHostFunc", "cannot be captured");
    return capture_action(stream, action_of_work(work));
}

CUresult capture_record(Stream *stream, Event *event, bool is_external)
{
    if (is_external)
        return capture_action(
            stream, (Action){.type = CU_GRAPH_NODE_TYPE_EVENT_RECORD, .event = event->handle});
    event->capture = stream->capture->id;
    event->frontier.count = 0;
    nodes_add_all(&event->frontier, &stream->frontier);
    return CUDA_SUCCESS;
}

static Capture *capture_of(const Event *event)
{
    FOR_EACH_ITEM(active, &captures)
        if ((*active)->id == event->capture)
            return *active;
    return NULL;
}

CUresult capture_check_event(const Event *event)
{
    const char *help =
        "use an event that is recorded outside the capture, after the graph's launch";
    const char *how = "is given an event that was last recorded while its stream was captured";
    if (capture_of(event))
        return invalidate(capture_of(event), CUDA_ERROR_CAPTURED_EVENT, help, how);
    return event->capture ? mistake(CUDA_ERROR_INVALID_VALUE, help, "%s %s", caller()->name, how)
                          : CUDA_SUCCESS;
}

CUresult capture_await(Stream *stream, Event *event, bool is_external)
{
    if (stream->capture && is_external)
        return capture_action(
            stream, (Action){.type = CU_GRAPH_NODE_TYPE_WAIT_EVENT, .event = event->handle});
    Capture *source = capture_of(event);
    if (!source && stream->capture && event->is_recorded && !event->capture)
        return invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
                          "wait before the capture begins, or pass cudaEventWaitExternal",
                          "makes a captured stream wait for work from outside the capture");
    if (!source)
        return capture_check_event(event);
    if (stream->kind == STREAM_LEGACY || (stream->capture && stream->capture != source))
        return invalidate(source,
                          stream->capture ? CUDA_ERROR_STREAM_CAPTURE_MERGE
                                          : CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                          "fork a capture only into created streams that are not captured already",
                          "would draw the default stream or another capture into a capture");
    if (!stream->capture)
        join(source, stream);
    nodes_add_all(&stream->frontier, &event->frontier);
    return CUDA_SUCCESS;
}

static Capture *capture_in(const Context *context, bool of_blocking_stream)
{
    FOR_EACH_ITEM(capture, &captures)
        FOR_EACH_ITEM(stream, &(*capture)->streams)
            if ((*stream)->context == context &&
                (!of_blocking_stream || (*stream)->kind == STREAM_BLOCKING))
                return *capture;
    return NULL;
}

CUresult capture_check_unsafe(void)
{
    CUstreamCaptureMode mode = *capture_thread_mode();
    for (size_t at = 0; mode != CU_STREAM_CAPTURE_MODE_RELAXED && at < captures.count; at++) {
        Capture *capture = captures.items[at];
        bool is_global = capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && mode == capture->mode;
        if (is_global ||
            (is_of_this_thread(capture) && capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED))
            return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                              "allocate, free and wait outside the capture, or use cudaMallocAsync "
                              "and cudaFreeAsync in it",
                              "is not allowed while a stream is being captured");
    }
    return CUDA_SUCCESS;
}

bool capture_blocks_stream(const Stream *stream)
{
    return stream->kind == STREAM_LEGACY && capture_in(stream->context, true);
}

CUresult capture_check_implicit_order(const Stream *stream)
{
    if (!capture_blocks_stream(stream))
        return CUDA_SUCCESS;
    return invalidate(capture_in(stream->context, true), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                      "pass the captured stream to every launch, and use the asynchronous copies",
                      "uses the default stream while another stream is being captured");
}

CUresult capture_check_submission(const Stream *stream)
{
    if (stream->capture && stream->capture->is_invalidated)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    return capture_check_implicit_order(stream);
}

static CUresult check_wait(Capture *capture)
{
    if (!capture)
        return CUDA_SUCCESS;
    return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                      "nothing runs during a capture: wait after the graph has been launched",
                      "waits for a stream that is being captured");
}

CUresult capture_check_wait(const Stream *stream)
{
    TRY(capture_check_implicit_order(stream));
    return check_wait(stream->capture);
}

CUresult capture_check_context_wait(const Context *context)
{
    return check_wait(capture_in(context, false));
}

CUresult capture_check_graph(const Graph *graph)
{
    FOR_EACH_ITEM(capture, &captures)
        if ((*capture)->graph == graph)
            return mistake(CUDA_ERROR_ILLEGAL_STATE, "end the capture first",
                           "%s is given a graph that is still being captured", caller()->name);
    return CUDA_SUCCESS;
}

static void abandon_graph(Capture *capture)
{
    if (!capture->is_invalidated)
        mistake(CUDA_SUCCESS, "end the capture first",
                "a graph is destroyed while a part of it is still being captured");
    capture->is_invalidated = true;
    capture->graph = graph_new();
    capture->owns_graph = true;
    capture->id = ++last_id; // so that no event stands for the old nodes
    FOR_EACH_ITEM(stream, &capture->streams)
        (*stream)->frontier.count = 0;
}

void capture_forget_graph(const Graph *graph)
{
    FOR_EACH_ITEM(capture, &captures)
        if ((*capture)->graph == graph)
            abandon_graph(*capture);
}
