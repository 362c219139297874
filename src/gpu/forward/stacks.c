// The driver sizes a kernel's stack itself, unless the depth of its calls is open. Then the
// context's limit holds, which the program chose for frames without checks. So the engine raises
// it, and still shows the program its own.
#include "gpu/forward/stacks.h"

#include <pthread.h>
#include <stdatomic.h>

#include "gpu/forward/forward.h"

enum { DEFAULT_LIMIT = 1024, MOST_LIMIT = 256 << 10 };
enum { GROWTH = 16 };      // the smallest frames grow from 16 bytes to about 200
enum { MEMORY_SHARE = 8 }; // of what is free; every thread that the GPU can hold gets a stack

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static size_t own_limit = DEFAULT_LIMIT;
static atomic_bool is_needed, is_raised;

static size_t affordable_limit(void)
{
    size_t free_bytes = 0, total_bytes;
    size_t threads = engine_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) *
                     (size_t)engine_attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
    DRIVER(cuMemGetInfo)(&free_bytes, &total_bytes);
    return free_bytes / MEMORY_SHARE / GREATER(threads, 1);
}

static void raise_limit(void)
{
    size_t limit = LESSER(own_limit + affordable_limit(), LESSER(GROWTH * own_limit, MOST_LIMIT));
    size_t present = 0;
    DRIVER(cuCtxGetLimit)(&present, CU_LIMIT_STACK_SIZE);
    if (limit > present)
        DRIVER(cuCtxSetLimit)(CU_LIMIT_STACK_SIZE, limit);
}

// A new limit waits for all work, which a capture does not allow.
void stacks_provide(const GpuKernel *kernel, CUstream stream)
{
    if (kernel && kernel->has_open_depth)
        is_needed = true;
    if (!is_needed || is_raised || !stream || engine_has_captures())
        return;
    pthread_mutex_lock(&lock);
    if (!is_raised)
        raise_limit();
    is_raised = true;
    pthread_mutex_unlock(&lock);
}

bool stacks_may_overflow(void)
{
    return is_needed;
}

static void note_own_limit(size_t limit)
{
    pthread_mutex_lock(&lock);
    own_limit = limit;
    is_raised = false;
    pthread_mutex_unlock(&lock);
}

void stacks_leave(void)
{
    note_own_limit(DEFAULT_LIMIT);
    is_needed = false;
}

// (limit, value). The driver rounds the value.
static CUresult set_limit(Request *request)
{
    size_t limit;
    TRY(forward_with_room(request, 0));
    if ((CUlimit)request->words[0] == CU_LIMIT_STACK_SIZE &&
        DRIVER(cuCtxGetLimit)(&limit, CU_LIMIT_STACK_SIZE) == CUDA_SUCCESS)
        note_own_limit(limit);
    return CUDA_SUCCESS;
}

// (value, limit)
static CUresult get_limit(Request *request)
{
    pthread_mutex_lock(&lock);
    CUresult error = forward(request);
    if (error == CUDA_SUCCESS && (CUlimit)request->words[1] == CU_LIMIT_STACK_SIZE && is_raised)
        *(size_t *)request->words[0] = own_limit;
    pthread_mutex_unlock(&lock);
    return error;
}

const Interception stack_interceptions[] = {
    {"cuCtxSetLimit", set_limit},
    {"cuCtxGetLimit", get_limit},
    {0},
};
