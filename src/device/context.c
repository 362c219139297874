// The life of contexts, and each thread's stack of current ones.
#include "device/context.h"

#include <string.h>

#include "base/reserve.h"
#include "base/settings.h"
#include "device/array.h"
#include "device/buffer.h"
#include "device/event.h"
#include "device/module.h"
#include "device/process.h"
#include "device/queue.h"
#include "memory/layout.h"

enum { DEEPEST_STACK = 256 };

static const size_t default_limits[CU_LIMIT_MAX] = {
    [CU_LIMIT_STACK_SIZE] = 1024,
    [CU_LIMIT_PRINTF_FIFO_SIZE] = 8448 << 10,
    [CU_LIMIT_MALLOC_HEAP_SIZE] = 8 << 20,
    [CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT] = 2048,
    [CU_LIMIT_MAX_L2_FETCH_GRANULARITY] = 64,
};

static bool is_initialized;
static uint64_t last_id;
static Context *primaries[MOST_DEVICES];
static _Thread_local Context *stack[DEEPEST_STACK];
static _Thread_local unsigned depth;

CUresult device_initialize(void)
{
    if (process_is_forked())
        return CUDA_ERROR_NOT_INITIALIZED;
    if (is_initialized)
        return CUDA_SUCCESS;
    if (!layout())
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (!reserve_start(settings()->jobs) || !queue_open())
        return no_memory_to("start");
    process_start();
    is_initialized = true;
    return CUDA_SUCCESS;
}

bool device_is_initialized(void)
{
    return is_initialized;
}

int device_count(void)
{
    return (int)LESSER(settings()->devices, MOST_DEVICES);
}

bool device_exists(int device)
{
    return device >= 0 && device < device_count();
}

Context *context_new(int device, unsigned flags)
{
    Context *context = NEW(Context);
    *context = (Context){.id = ++last_id, .device = device, .flags = flags, .is_active = true};
    memcpy(context->limits, default_limits, sizeof default_limits);
    context->handle = handle_open(HANDLE_CONTEXT, context);
    return context;
}

Context *context_primary(int device)
{
    if (!primaries[device]) {
        primaries[device] = context_new(device, 0);
        primaries[device]->is_primary = true;
        primaries[device]->is_active = false;
    }
    return primaries[device];
}

CUresult context_check_not_in_callback(void)
{
    if (!queue_in_callback())
        return CUDA_SUCCESS;
    return mistake(CUDA_ERROR_NOT_PERMITTED,
                   "let the function signal another thread, and make the call there",
                   "%s is called from a stream's host function", caller()->name);
}

CUresult context_destroy(Context *context)
{
    TRY(context_check_not_in_callback());
    queue_await_idle();
    context_synchronize(context);
    modules_leave(context);
    events_destroy(context);
    streams_destroy(context);
    arrays_destroy(context);
    buffers_free(context);
    context->is_active = false;
    context->sticky_error = CUDA_SUCCESS;
    context->has_lost_work = false;
    context->peers = 0;
    context->id = ++last_id;
    memcpy(context->limits, default_limits, sizeof default_limits);
    if (!context->is_primary) {
        handle_close(context->handle);
        if (context_current() == context)
            context_pop();
    }
    return CUDA_SUCCESS;
}

Context *context_current(void)
{
    return depth ? stack[depth - 1] : NULL;
}

CUresult context_push(Context *context)
{
    if (depth == DEEPEST_STACK)
        return mistake(CUDA_ERROR_OUT_OF_MEMORY, "pop each context that you push",
                       "%d contexts are pushed on this thread's stack", DEEPEST_STACK);
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult context_push_for(int device, Context *preferred)
{
    return context_push(preferred && preferred->device == device ? preferred
                                                                 : context_primary(device));
}

void context_pop(void)
{
    if (depth)
        depth--;
}

void context_set_current(Context *context)
{
    context_pop();
    if (context)
        context_push(context);
}

CUresult context_require(void)
{
    if (caller()->runtime && !context_current())
        context_push(context_primary(0));
    Context *context = context_current();
    if (!context)
        return mistake(
            CUDA_ERROR_INVALID_CONTEXT,
            "each thread needs a context of its own choosing: call cuCtxSetCurrent first",
            "%s is called on a thread that has no current context", caller()->name);
    if (!context->is_primary && !context->is_active)
        return mistake(CUDA_ERROR_CONTEXT_IS_DESTROYED, "destroy a context after its last use",
                       "%s is called in a context that has been destroyed", caller()->name);
    if (context->is_primary && caller()->runtime && !context->is_retained_by_runtime) {
        context->is_retained_by_runtime = true;
        context->references++;
    }
    context->is_active = true;
    return context_fault(context);
}

// The error tells the host that the context's work is over, as the wait that it cuts short would.
CUresult context_fault(const Context *context)
{
    if (context->sticky_error != CUDA_SUCCESS && !queue_query(&context->all_work))
        cpu_flush_output();
    return context->sticky_error;
}

CUresult context_synchronize(Context *context)
{
    queue_synchronize(&context->all_work);
    return context_take_error(context);
}

CUresult context_take_error(Context *context)
{
    bool has_lost_work = context->has_lost_work;
    context->has_lost_work = false;
    return has_lost_work && !context->sticky_error ? CUDA_ERROR_OUT_OF_MEMORY
                                                   : context->sticky_error;
}
