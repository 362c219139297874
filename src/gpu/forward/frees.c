// Calls that free. Memory leaves the kernels' sight as soon as no earlier work can be using it.
#include "gpu/forward/frees.h"

#include <pthread.h>
#include <string.h>

#include "base/list.h"
#include "check/host_mistakes.h"
#include "gpu/buffers.h"
#include "gpu/forward/forward.h"
#include "gpu/forward/memory.h"
#include "gpu/shadow/turns.h"
#include "report/channel.h"

enum { RESTING_BYTES = 64 << 20, RESTING_COUNT = 1024 };
enum { STREAM_WAIT_SECONDS = 2 };

typedef struct {
    Record record; // a copy
    const HostStack *freed;
    CUevent event; // that it waits for; NULL if it waits for all work
} Leaving;

typedef LIST(Leaving) Postponed;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Postponed postponed;
static atomic_bool has_waited_in_vain;

// Freed memory of the driver's that is held back, so that its addresses stay stale. Oldest first.
static LIST(Record) resting;
static uint64_t resting_bytes;

static void give_back(const Record *record)
{
    uint64_t address = record->allocation.address;
    memory_forget_foreign(address, 1);
    if (record->allocation.kind == ALLOCATION_PINNED)
        DRIVER(cuMemFreeHost)((void *)address);
    else
        DRIVER(cuMemFree)(address);
}

static void let_rest(const Record *copy, const HostStack *stack)
{
    records_lock();
    Allocation *allocation = allocation_near(copy->allocation.address);
    if (allocation) {
        allocation->freed.host = stack;
        allocation->is_freed = true;
    }
    records_unlock();
    memory_clear_known_ranges();
    pthread_mutex_lock(&lock);
    LIST_ADD(&resting, *copy);
    resting_bytes += copy->allocation.size;
    while (resting_bytes > RESTING_BYTES || resting.count > RESTING_COUNT) {
        give_back(resting.items);
        resting_bytes -= resting.items->allocation.size;
        memmove(resting.items, resting.items + 1, --resting.count * sizeof(Record));
    }
    pthread_mutex_unlock(&lock);
}

static void release(const Leaving *leaving)
{
    if (leaving->event)
        DRIVER(cuEventDestroy)(leaving->event);
    if (leaving->record.slot_count)
        buffers_release(&leaving->record, leaving->freed);
    else
        let_rest(&leaving->record, leaving->freed);
}

static void postpone(Leaving leaving)
{
    records_lock();
    record_near(leaving.record.allocation.address)->is_leaving = true;
    records_unlock();
    pthread_mutex_lock(&lock);
    LIST_ADD(&postponed, leaving);
    pthread_mutex_unlock(&lock);
}

static Postponed take_postponed(void)
{
    pthread_mutex_lock(&lock);
    Postponed taken = postponed;
    postponed = (Postponed){0};
    pthread_mutex_unlock(&lock);
    return taken;
}

// `is_idle` says that all work before those frees is over.
static void release_those_ready(Postponed *frees, bool is_idle)
{
    FOR_EACH_ITEM(leaving, frees) {
        if (is_idle || (leaving->event && engine_wait_for_event(leaving->event, 0)))
            release(leaving);
        else
            postpone(*leaving);
    }
    LIST_FREE(frees);
}

void frees_catch_up(void)
{
    Postponed frees = take_postponed();
    release_those_ready(&frees, false);
}

static CUresult free_after_all(Leaving leaving)
{
    if (engine_has_captures()) {
        postpone(leaving);
        return CUDA_SUCCESS;
    }
    Postponed earlier = take_postponed();
    CUresult error = DRIVER(cuCtxSynchronize)();
    release_those_ready(&earlier, error == CUDA_SUCCESS);
    TRY(error);
    program_note_wait(NULL);
    precedence_note_all_over();
    release(&leaving);
    return CUDA_SUCCESS;
}

// Waiting lets the very next launch be caught using the memory. But the stream may itself be
// waiting for what the host does next.
static CUresult free_after_stream(Leaving leaving, CUstream stream)
{
    TRY(DRIVER(cuEventCreate)(&leaving.event, CU_EVENT_DISABLE_TIMING));
    CUresult error = DRIVER(cuEventRecord)(leaving.event, stream);
    if (error != CUDA_SUCCESS) {
        DRIVER(cuEventDestroy)(leaving.event);
        return error;
    }
    if (engine_wait_for_event(leaving.event, has_waited_in_vain ? 0 : STREAM_WAIT_SECONDS)) {
        program_note_wait(stream);
        release(&leaving);
        return CUDA_SUCCESS;
    }
    if (!atomic_exchange(&has_waited_in_vain, true))
        report_notice("the work before a cudaFreeAsync did not end in time, so from now on such "
                      "frees take effect late, and a use just after one can be missed");
    postpone(leaving);
    return CUDA_SUCCESS;
}

// An event ends with its context, and so does the work that it waited for.
void frees_leave(uint64_t context)
{
    pthread_mutex_lock(&lock);
    for (size_t at = postponed.count; at--;) {
        postponed.items[at].event = NULL;
        if (postponed.items[at].record.context == context)
            postponed.items[at] = postponed.items[--postponed.count];
    }
    for (size_t at = resting.count; at--;) {
        Record *record = &resting.items[at];
        if (record->context != context)
            continue;
        records_lock();
        records_forget_foreign(record->allocation.address, 1);
        records_unlock();
        resting_bytes -= record->allocation.size;
        memmove(record, record + 1, (--resting.count - at) * sizeof(Record));
    }
    pthread_mutex_unlock(&lock);
}

typedef enum { FREE_DEVICE, FREE_HOST, FREE_IN_STREAM } Freeing;

static bool can_free(const Record *record, uint64_t address, Freeing way)
{
    AllocationKind kind = record->allocation.kind;
    if (record->allocation.address != address || record->allocation.is_freed)
        return false;
    return way == FREE_HOST ? kind == ALLOCATION_PINNED
                            : kind == ALLOCATION_DEVICE || kind == ALLOCATION_MANAGED;
}

// Memory that the engine has no record of may still be the driver's.
static CUresult free_unknown(Request *request, uint64_t address)
{
    CUresult error = region_holds(address) ? CUDA_ERROR_INVALID_VALUE : forward(request);
    if (error == CUDA_ERROR_INVALID_VALUE)
        explain_invalid_free(NULL, address);
    return error;
}

// A free in a graph happens at every launch of it, and so the memory has to stay.
static CUresult free_memory(Request *request)
{
    uint64_t address = request->words[0];
    Freeing way = request->detail;
    if (!address)
        return forward(request);
    request->is_explained = true;
    records_lock();
    Record *found = record_near(address), record = found ? *found : (Record){0};
    record.allocation.is_freed |= record.is_leaving;
    bool is_fine = found && can_free(&record, address, way);
    if (is_fine)
        found->may_leak = false;
    records_unlock();
    if (!found)
        return free_unknown(request, address);
    if (!is_fine) {
        explain_invalid_free(&record.allocation, address);
        return CUDA_ERROR_INVALID_VALUE;
    }
    if (way == FREE_IN_STREAM && engine_is_capturing(request_stream(request, 1)))
        return CUDA_SUCCESS;
    TRY(engine_enter(NULL));
    Leaving leaving = {record, caller_stack()};
    return way == FREE_IN_STREAM ? free_after_stream(leaving, request_stream(request, 1))
                                 : free_after_all(leaving);
}

const Interception free_interceptions[] = {
    {"cuMemFree_v2", free_memory, FREE_DEVICE},
    {"cuMemFreeHost", free_memory, FREE_HOST},
    {"cuMemFreeAsync", free_memory, FREE_IN_STREAM},
    {0},
};
