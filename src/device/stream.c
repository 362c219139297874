// Streams: the default ones, the implicit order of the legacy stream, and submitting work.
#include "device/stream.h"

#include <pthread.h>

#include "base/settings.h"
#include "device/capture.h"
#include "report/channel.h"

// Set once there can be work that is unordered with the legacy stream's.
static bool legacy_may_overlap;

static pthread_key_t own_streams_key;
static _Thread_local LIST(Handle) own_streams; // the thread's default ones, one for each context

void stream_set_priority(Stream *stream, int priority)
{
    stream->priority = GREATER(GREATEST_PRIORITY, LESSER(priority, 0));
}

Stream *stream_new(Context *context, StreamKind kind, int priority)
{
    static const Context *first_context;
    Stream *stream = NEW(Stream);
    stream->context = context;
    stream->kind = kind;
    stream_set_priority(stream, priority);
    stream->handle = handle_open(HANDLE_STREAM, stream);
    if (!first_context)
        first_context = context;
    if (kind == STREAM_NON_BLOCKING || context != first_context)
        legacy_may_overlap = true;
    return stream;
}

static void free_stream(Stream *stream)
{
    capture_leave(stream);
    handle_close(stream->handle);
    LIST_FREE(&stream->clock);
    LIST_FREE(&stream->frontier);
    free(stream);
}

CUresult stream_destroy(Stream *stream)
{
    if (stream->is_default)
        return mistake(CUDA_ERROR_INVALID_HANDLE, "destroy only the streams that you created",
                       "%s is given a default stream", caller()->name);
    free_stream(stream);
    return CUDA_SUCCESS;
}

static void destroy_if_in(void *stream, void *context)
{
    if (((Stream *)stream)->context == context)
        free_stream(stream);
}

void streams_destroy(Context *context)
{
    handle_visit(HANDLE_STREAM, destroy_if_in, context);
}

static void destroy_own_streams(void *unused)
{
    (void)unused;
    device_lock();
    FOR_EACH_ITEM(handle, &own_streams) {
        Stream *stream = handle_object(HANDLE_STREAM, *handle);
        if (stream)
            free_stream(stream);
    }
    LIST_FREE(&own_streams);
    device_unlock();
}

static void create_own_streams_key(void)
{
    pthread_key_create(&own_streams_key, destroy_own_streams);
}

// Where the handle of the thread's stream in this context is kept, or can be.
static Handle *own_stream_in(const Context *context)
{
    Handle *vacant = NULL;
    FOR_EACH_ITEM(handle, &own_streams) {
        const Stream *stream = handle_object(HANDLE_STREAM, *handle);
        if (stream && stream->context == context)
            return handle;
        vacant = stream ? vacant : handle;
    }
    if (vacant)
        return vacant;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_own_streams_key);
    pthread_setspecific(own_streams_key, &own_streams);
    LIST_ADD(&own_streams, 0);
    return &own_streams.items[own_streams.count - 1];
}

static Stream *default_stream(bool per_thread)
{
    Context *context = context_current();
    Handle *handle = per_thread ? own_stream_in(context) : &context->legacy_stream;
    Stream *stream = handle_object(HANDLE_STREAM, *handle);
    if (stream)
        return stream;
    stream = stream_new(context, per_thread ? STREAM_BLOCKING : STREAM_LEGACY, 0);
    stream->is_default = true;
    *handle = stream->handle;
    return stream;
}

Stream *stream_default(void)
{
    return default_stream(caller()->per_thread_stream);
}

CUresult stream_resolve(Handle handle, Stream **stream)
{
    if (handle > (Handle)CU_STREAM_PER_THREAD)
        return handle_resolve(HANDLE_STREAM, handle, (void **)stream);
    TRY(context_require());
    *stream = handle ? default_stream(handle == (Handle)CU_STREAM_PER_THREAD) : stream_default();
    return CUDA_SUCCESS;
}

WorkClock *stream_begin(Stream *stream)
{
    const Stream *legacy = handle_object(HANDLE_STREAM, stream->context->legacy_stream);
    if (stream->kind == STREAM_LEGACY)
        work_clock_join(&stream->clock, &stream->context->blocking_work);
    else if (stream->kind == STREAM_BLOCKING && legacy)
        work_clock_join(&stream->clock, &legacy->clock);
    return &stream->clock;
}

void stream_advance(Stream *stream)
{
    if (stream->kind == STREAM_BLOCKING)
        work_clock_join(&stream->context->blocking_work, &stream->clock);
    work_clock_join(&stream->context->all_work, &stream->clock);
}

// A program may set its data up in the legacy stream before it creates any other, so its first few
// small launches are recorded in any case.
static bool may_be_setup(const Work *work)
{
    enum { MOST_LAUNCHES = 8, MOST_THREADS = 16384 };
    static unsigned launches;
    if (work->kind != WORK_LAUNCH || launches == MOST_LAUNCHES)
        return false;
    launches++;
    return dim3_volume(work->launch.grid) <= MOST_THREADS / dim3_volume(work->launch.block);
}

// Recording what a launch touches takes time, which a program with one stream is spared.
static void note_overlap(const Task *task)
{
    static Stamp unrecorded;
    WorkKind kind = task->work.kind;
    if (unrecorded.serial && kind != WORK_MARK && kind != WORK_CALLBACK &&
        !work_clock_covers(&task->clock, unrecorded)) {
        report_notice(
            "races between streams are not looked for in launches that the default stream "
            "got before the first non-blocking stream or second context was made; make "
            "those at the start, or synchronize first");
        unrecorded.serial = 0;
    }
    if (kind == WORK_LAUNCH && !task->may_overlap && settings()->check_races)
        unrecorded = task->stamp;
}

static Task *new_task(WorkClock *clock, Context *context, StreamKind kind, Work work)
{
    Task *task = NEW(Task);
    task->work = work;
    task->context = context;
    task->stream_kind = kind;
    task->may_overlap = kind != STREAM_LEGACY || legacy_may_overlap || may_be_setup(&work);
    task->stamp = order_stamp(clock);
    work_clock_assign(&task->clock, clock);
    note_overlap(task);
    return task;
}

void submit_after(WorkClock *clock, Context *context, StreamKind kind, Work work)
{
    queue_append(new_task(clock, context, kind, work));
}

static Task *append(Stream *stream, Work work)
{
    Task *task = new_task(stream_begin(stream), stream->context, stream->kind, work);
    stream_advance(stream);
    queue_append(task);
    return task;
}

CUresult stream_submit(Stream *stream, Work work)
{
    if (stream->capture)
        return capture_work(stream, work);
    CUresult error = capture_check_implicit_order(stream);
    if (error != CUDA_SUCCESS) {
        work_release(&work);
        return error;
    }
    append(stream, work);
    queue_start();
    queue_linger();
    return CUDA_SUCCESS;
}

CUresult stream_submit_and_wait(Stream *stream, Work work)
{
    CUresult error = capture_check_wait(stream);
    if (error != CUDA_SUCCESS) {
        work_release(&work);
        return error;
    }
    Context *context = stream->context;
    append(stream, work)->is_awaited = true;
    queue_synchronize(&stream->clock);
    return context_take_error(context);
}

// The legacy stream waits for the blocking ones even if it has no work of its own. Its clock stays
// as it is: only work in it orders them with each other. The result lasts until the next call.
static const WorkClock *work_of(const Stream *stream)
{
    static WorkClock all;
    work_clock_assign(&all, &stream->clock);
    if (stream->kind == STREAM_LEGACY)
        work_clock_join(&all, &stream->context->blocking_work);
    return &all;
}

CUresult stream_synchronize(Stream *stream)
{
    TRY(capture_check_wait(stream));
    TRY(capture_check_unsafe());
    Context *context = stream->context;
    queue_synchronize(work_of(stream));
    return context_take_error(context);
}

CUresult stream_query(Stream *stream)
{
    TRY(capture_check_wait(stream));
    TRY(capture_check_unsafe());
    Context *context = stream->context;
    return queue_query(work_of(stream)) ? context_take_error(context) : CUDA_ERROR_NOT_READY;
}
