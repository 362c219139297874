// Recording events, waiting for them, and the time between two.
#include "device/event.h"

#include "device/capture.h"

CUresult event_create(Handle *handle, unsigned flags)
{
    unsigned known = CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS;
    if (flags & ~known || (flags & CU_EVENT_INTERPROCESS && !(flags & CU_EVENT_DISABLE_TIMING)))
        return mistake(CUDA_ERROR_INVALID_VALUE,
                       "combine only the flags for blocking, timing and sharing between processes; "
                       "a shared event must have timing disabled",
                       "%s is given the invalid flags %#x", caller()->name, flags);
    Event *event = NEW(Event);
    event->context = context_current();
    event->flags = flags;
    *handle = event->handle = handle_open(HANDLE_EVENT, event);
    return CUDA_SUCCESS;
}

CUresult event_destroy(Event *event)
{
    handle_close(event->handle);
    moment_release(event->moment);
    LIST_FREE(&event->clock);
    LIST_FREE(&event->frontier);
    free(event);
    return CUDA_SUCCESS;
}

static void destroy_if_in(void *event, void *context)
{
    if (((Event *)event)->context == context)
        event_destroy(event);
}

void events_destroy(Context *context)
{
    handle_visit(HANDLE_EVENT, destroy_if_in, context);
}

void event_record_after(Event *event, WorkClock *clock)
{
    if (!(event->flags & CU_EVENT_DISABLE_TIMING)) {
        moment_release(event->moment);
        Work mark = work_new(WORK_MARK);
        mark.moment = event->moment = NEW(Moment);
        mark.moment->references = 2;
        submit_after(clock, event->context, STREAM_BLOCKING, mark);
    }
    work_clock_assign(&event->clock, clock);
    event->is_recorded = true;
    event->capture = 0;
}

// Recording and waiting have one flag, with one value.
static CUresult check_external(const Stream *stream, unsigned flags)
{
    if (!flags || (flags == CU_EVENT_WAIT_EXTERNAL && stream->capture))
        return CUDA_SUCCESS;
    return mistake(flags == CU_EVENT_WAIT_EXTERNAL ? CUDA_ERROR_ILLEGAL_STATE
                                                   : CUDA_ERROR_INVALID_VALUE,
                   "pass 0 as the flags, or the external flag while the stream is being captured",
                   "%s is given the invalid flags %#x", caller()->name, flags);
}

CUresult event_record(Event *event, Stream *stream, unsigned flags)
{
    TRY(check_external(stream, flags));
    if (event->context != stream->context)
        return mistake(CUDA_ERROR_INVALID_HANDLE,
                       "create the event while the stream's device is the current one",
                       "%s is given an event and a stream of different devices or contexts",
                       caller()->name);
    if (stream->capture)
        return capture_record(stream, event, flags & CU_EVENT_RECORD_EXTERNAL);
    TRY(capture_check_implicit_order(stream));
    event_record_after(event, stream_begin(stream));
    stream_advance(stream);
    queue_start();
    return CUDA_SUCCESS;
}

CUresult event_await_in_stream(Stream *stream, Event *event, unsigned flags)
{
    TRY(check_external(stream, flags));
    if (stream->capture || event->capture)
        return capture_await(stream, event, flags);
    work_clock_join(stream_begin(stream), &event->clock);
    stream_advance(stream);
    return CUDA_SUCCESS;
}

CUresult event_synchronize(Event *event)
{
    TRY(capture_check_event(event));
    TRY(capture_check_unsafe());
    Context *context = event->context;
    queue_synchronize(&event->clock);
    return context_take_error(context);
}

CUresult event_query(Event *event)
{
    TRY(capture_check_event(event));
    TRY(capture_check_unsafe());
    return queue_query(&event->clock) ? context_take_error(event->context) : CUDA_ERROR_NOT_READY;
}

CUresult event_elapsed_time(float *milliseconds, Event *start, Event *end)
{
    if ((start->flags | end->flags) & CU_EVENT_DISABLE_TIMING)
        return mistake(CUDA_ERROR_INVALID_HANDLE,
                       "create both events without the flag that disables timing",
                       "%s is given an event that does not keep time", caller()->name);
    if (!start->is_recorded || !end->is_recorded)
        return mistake(CUDA_ERROR_INVALID_HANDLE, "record both events in a stream first",
                       "%s is given an event that has never been recorded", caller()->name);
    TRY(event_query(start));
    TRY(event_query(end));
    *milliseconds = (float)((end->moment->seconds - start->moment->seconds) * 1e3);
    return CUDA_SUCCESS;
}
