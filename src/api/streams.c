// Calls about streams, events and host functions.
#include "api/call.h"
#include "device/event.h"

static CUresult create_with_priority(Handle *handle, unsigned flags, int priority)
{
    TRY(check_flags(flags, CU_STREAM_NON_BLOCKING));
    StreamKind kind = flags ? STREAM_NON_BLOCKING : STREAM_BLOCKING;
    *handle = stream_new(context_current(), kind, priority)->handle;
    return CUDA_SUCCESS;
}

static CUresult create_with_flags(Handle *handle, unsigned flags)
{
    return create_with_priority(handle, flags, 0);
}

static CUresult create(Handle *handle)
{
    return create_with_flags(handle, 0);
}

static CUresult get_flags(const Stream *stream, unsigned *flags)
{
    *flags = stream->kind == STREAM_NON_BLOCKING;
    return CUDA_SUCCESS;
}

static CUresult get_priority(const Stream *stream, int *priority)
{
    *priority = stream->priority;
    return CUDA_SUCCESS;
}

static CUresult get_id(const Stream *stream, uint64_t *id)
{
    *id = stream->handle;
    return CUDA_SUCCESS;
}

static CUresult get_device(const Stream *stream, int *device)
{
    *device = stream->context->device;
    return CUDA_SUCCESS;
}

static CUresult get_context(const Stream *stream, Handle *context)
{
    if (context)
        *context = stream->context->handle;
    return CUDA_SUCCESS;
}

static CUresult get_contexts(const Stream *stream, Handle *context, Handle *green_context)
{
    if (green_context)
        *green_context = 0;
    return get_context(stream, context);
}

static CUresult get_attribute(const Stream *stream, unsigned attribute,
                              CUlaunchAttributeValue *value)
{
    if (attribute >= COUNT_OF(stream->attributes))
        return CUDA_ERROR_INVALID_VALUE;
    *value = stream->attributes[attribute];
    if (attribute == CU_LAUNCH_ATTRIBUTE_PRIORITY)
        value->priority = stream->priority;
    return CUDA_SUCCESS;
}

static CUresult set_attribute(Stream *stream, unsigned attribute,
                              const CUlaunchAttributeValue *value)
{
    if (attribute >= COUNT_OF(stream->attributes))
        return CUDA_ERROR_INVALID_VALUE;
    stream->attributes[attribute] = *value;
    if (attribute == CU_LAUNCH_ATTRIBUTE_PRIORITY)
        stream_set_priority(stream, value->priority);
    return CUDA_SUCCESS;
}

static CUresult copy_attributes(Stream *to, const Stream *from)
{
    for (size_t at = 0; at < COUNT_OF(to->attributes); at++)
        to->attributes[at] = from->attributes[at];
    to->priority = from->priority;
    return CUDA_SUCCESS;
}

static CUresult add_host_function(Stream *stream, CUhostFn function, void *argument)
{
    Work work = work_new(WORK_CALLBACK);
    work.callback = (Callback){.function = function, .argument = argument};
    return stream_submit(stream, work);
}

// The callback gets the stream by the name that the program used.
static CUresult add_callback(Handle handle, CUstreamCallback function, void *argument,
                             unsigned flags)
{
    Stream *stream;
    TRY(stream_resolve(handle, &stream));
    TRY(check_flags(flags, 0));
    Work work = work_new(WORK_CALLBACK);
    work.callback = (Callback){.with_status = function, .stream = handle, .argument = argument};
    return stream_submit(stream, work);
}

static CUresult create_event(Handle *handle)
{
    return event_create(handle, 0);
}

static CUresult record_event(Event *event, Stream *stream)
{
    return event_record(event, stream, 0);
}

const Call stream_calls[] = {
    CALL("cudaStreamCreate", "o", create),
    CALL("cuStreamCreate cudaStreamCreateWithFlags", "o", create_with_flags),
    CALL("cuStreamCreateWithPriority cudaStreamCreateWithPriority", "o", create_with_priority),
    CALL("cuStreamDestroy+ cudaStreamDestroy", "s", stream_destroy, NEEDS_HEALTH),
    CALL("cuStreamSynchronize cudaStreamSynchronize", "s", stream_synchronize, NEEDS_HEALTH),
    CALL("cuStreamQuery cudaStreamQuery", "s", stream_query, NEEDS_HEALTH),
    CALL("cuStreamWaitEvent cudaStreamWaitEvent", "se", event_await_in_stream, NEEDS_HEALTH),
    CALL("cuStreamGetFlags cudaStreamGetFlags", "so", get_flags, NEEDS_HEALTH),
    CALL("cuStreamGetPriority cudaStreamGetPriority", "so", get_priority, NEEDS_HEALTH),
    CALL("cuStreamGetId cudaStreamGetId", "so", get_id, NEEDS_HEALTH),
    CALL("cuStreamGetDevice cudaStreamGetDevice", "so", get_device, NEEDS_HEALTH),
    CALL("cuStreamGetCtx", "so", get_context, NEEDS_HEALTH),
    CALL("cuStreamGetCtx_v2", "s", get_contexts, NEEDS_HEALTH),
    CALL("cuStreamGetAttribute cudaStreamGetAttribute", "s.o", get_attribute, NEEDS_HEALTH),
    CALL("cuStreamSetAttribute cudaStreamSetAttribute", "s.o", set_attribute, NEEDS_HEALTH),
    CALL("cuStreamCopyAttributes cudaStreamCopyAttributes", "ss", copy_attributes, NEEDS_HEALTH),
    CALL("cuLaunchHostFunc cudaLaunchHostFunc", "so", add_host_function, NEEDS_HEALTH),
    CALL("cuStreamAddCallback cudaStreamAddCallback", ".o", add_callback, NEEDS_HEALTH),
    CALL("cudaEventCreate", "o", create_event),
    CALL("cuEventCreate cudaEventCreateWithFlags", "o", event_create),
    CALL("cuEventDestroy+ cudaEventDestroy", "e", event_destroy, NEEDS_HEALTH),
    CALL("cuEventRecord cudaEventRecord", "es", record_event, NEEDS_HEALTH),
    CALL("cuEventRecordWithFlags cudaEventRecordWithFlags", "es", event_record, NEEDS_HEALTH),
    CALL("cuEventSynchronize cudaEventSynchronize", "e", event_synchronize, NEEDS_HEALTH),
    CALL("cuEventQuery cudaEventQuery", "e", event_query,
         NEEDS_INITIALIZATION), // host functions too
    CALL("cuEventElapsedTime+ cudaEventElapsedTime+", "oee", event_elapsed_time, NEEDS_HEALTH),
    {0},
};
