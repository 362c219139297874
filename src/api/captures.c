// Calls that capture a stream's work as a graph.
#include "api/nodes.h"
#include "device/capture.h"

static CUresult begin_capture(Stream *stream, CUstreamCaptureMode mode)
{
    return capture_begin(stream, NULL, &(Nodes){0}, mode);
}

static CUresult begin_global_capture(Stream *stream)
{
    return begin_capture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

static CUresult begin_capture_to(Stream *stream, Graph *graph, const Handle *handles,
                                 const CUgraphEdgeData *data, size_t count,
                                 CUstreamCaptureMode mode)
{
    (void)data;
    Nodes dependencies = {0};
    CUresult error = nodes_resolve(&dependencies, graph, handles, count);
    if (error == CUDA_SUCCESS)
        error = capture_begin(stream, graph, &dependencies, mode);
    LIST_FREE(&dependencies);
    return error;
}

static CUresult exchange_capture_mode(CUstreamCaptureMode *mode)
{
    CUstreamCaptureMode before = *capture_thread_mode();
    *capture_thread_mode() = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}

static CUresult is_capturing(const Stream *stream, CUstreamCaptureStatus *status)
{
    if (capture_blocks_stream(stream))
        return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    *status = !stream->capture                  ? CU_STREAM_CAPTURE_STATUS_NONE
              : stream->capture->is_invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                                : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return CUDA_SUCCESS;
}

static CUresult get_capture(const Stream *stream, CUstreamCaptureStatus *status, uint64_t *id)
{
    if (id && stream->capture)
        *id = stream->capture->id;
    return is_capturing(stream, status);
}

// The arrays last as long as the capture.
static CUresult get_capture_v3(const Stream *stream, CUstreamCaptureStatus *status, uint64_t *id,
                               Handle *graph, const Handle **dependencies,
                               const CUgraphEdgeData **data, size_t *count)
{
    Capture *capture = stream->capture;
    size_t size = stream->frontier.count;
    if (capture && graph)
        *graph = capture->graph->handle;
    if (capture && dependencies) {
        Handle *handles = ARENA_ARRAY(&capture->answers, Handle, size);
        nodes_give(&stream->frontier, handles, &size);
        *dependencies = handles;
    }
    if (capture && data)
        *data = ARENA_ARRAY(&capture->answers, CUgraphEdgeData, size);
    if (capture && count)
        *count = size;
    return get_capture(stream, status, id);
}

static CUresult get_capture_v2(const Stream *stream, CUstreamCaptureStatus *status, uint64_t *id,
                               Handle *graph, const Handle **dependencies, size_t *count)
{
    return get_capture_v3(stream, status, id, graph, dependencies, NULL, count);
}

static CUresult update_frontier(Stream *stream, const Handle *handles, size_t count, unsigned flags)
{
    if (!stream->capture)
        return mistake(CUDA_ERROR_ILLEGAL_STATE, "begin the capture first",
                       "%s is given a stream that is not being captured", caller()->name);
    if (flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES)
        stream->frontier.count = 0;
    Nodes added = {0};
    CUresult error = nodes_resolve(&added, stream->capture->graph, handles, count);
    nodes_add_all(&stream->frontier, &added);
    LIST_FREE(&added);
    return error;
}

static CUresult update_frontier_v2(Stream *stream, const Handle *handles,
                                   const CUgraphEdgeData *data, size_t count, unsigned flags)
{
    (void)data;
    return update_frontier(stream, handles, count, flags);
}

const Call capture_calls[] = {
    CALL("cuStreamBeginCapture", "s", begin_global_capture, NEEDS_HEALTH),
    CALL("cuStreamBeginCapture_v2 cudaStreamBeginCapture", "s", begin_capture, NEEDS_HEALTH),
    CALL("cuStreamBeginCaptureToGraph cudaStreamBeginCaptureToGraph", "sg", begin_capture_to,
         NEEDS_HEALTH),
    CALL("cuStreamEndCapture cudaStreamEndCapture", "s", capture_end, NEEDS_HEALTH),
    CALL("cuThreadExchangeStreamCaptureMode cudaThreadExchangeStreamCaptureMode", "o",
         exchange_capture_mode, NEEDS_INITIALIZATION),
    CALL("cuStreamIsCapturing cudaStreamIsCapturing", "so", is_capturing, NEEDS_HEALTH),
    CALL("cuStreamGetCaptureInfo_v3 cudaStreamGetCaptureInfo_v3 cudaStreamGetCaptureInfo@13", "so",
         get_capture_v3, NEEDS_HEALTH),
    CALL("cuStreamGetCaptureInfo_v2 cudaStreamGetCaptureInfo_v2", "so", get_capture_v2,
         NEEDS_HEALTH),
    CALL("cuStreamGetCaptureInfo cudaStreamGetCaptureInfo", "so", get_capture, NEEDS_HEALTH),
    CALL("cuStreamUpdateCaptureDependencies_v2 cudaStreamUpdateCaptureDependencies_v2 "
         "cudaStreamUpdateCaptureDependencies@13",
         "s", update_frontier_v2, NEEDS_HEALTH),
    CALL("cuStreamUpdateCaptureDependencies cudaStreamUpdateCaptureDependencies", "s",
         update_frontier, NEEDS_HEALTH),
    {0},
};
