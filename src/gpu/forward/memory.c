// Calls that allocate and free. Device memory comes from the region; the driver provides the rest,
// with a gap after each piece.
#include "gpu/forward/memory.h"

#include <pthread.h>
#include <string.h>

#include "base/list.h"
#include "check/host_mistakes.h"
#include "gpu/buffers.h"
#include "gpu/forward/forward.h"
#include "gpu/shadow/turns.h"
#include "report/channel.h"

enum { PITCH_ALIGNMENT = 512, RESTING_BYTES = 64 << 20, RESTING_COUNT = 1024 };

// Freed memory of the driver's that is held back, so that its addresses stay stale. Oldest first.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST(Record) resting;
static uint64_t resting_bytes;

// Kernels ask again about everything outside the region.
static void clear_known_ranges(void)
{
    if (engine_enter(NULL) == CUDA_SUCCESS)
        engine_clear(STATE_ADDRESS(known_count), sizeof(uint32_t));
}

static void add_foreign(AllocationKind kind, uint64_t address, uint64_t size, uint64_t gap,
                        uint64_t context)
{
    const HostStack *stack = caller_stack();
    records_lock();
    Record *record = records_add_foreign(kind, address, size, gap);
    record->allocation.allocated.host = stack;
    record->context = context;
    record->may_leak = gap;
    records_unlock();
}

static void forget_foreign(uint64_t address, uint64_t size)
{
    records_lock();
    records_forget_foreign(address, size);
    records_unlock();
    clear_known_ranges();
}

// (address out, size, ...)
static CUresult allocate_foreign(Request *request)
{
    uint64_t *address = (uint64_t *)request->words[0], size = request->words[1], context = 0;
    if (!size || size > UINT64_MAX - FOREIGN_GAP)
        return forward(request);
    DRIVER(cuCtxGetId)(NULL, (unsigned long long *)&context);
    request->words[1] += FOREIGN_GAP;
    TRY(forward(request));
    add_foreign(request->detail, *address, size, FOREIGN_GAP, context);
    return CUDA_SUCCESS;
}

static CUresult allocate_device(Request *request)
{
    uint64_t *address = (uint64_t *)request->words[0], context;
    if (!address || !request->words[1])
        return forward(request);
    TRY(engine_enter(&context));
    CUresult error;
    do
        error = buffers_allocate(address, request->words[1], context);
    while (error == CUDA_ERROR_OUT_OF_MEMORY && shadows_make_room(request->words[1]));
    TRY(error);
    return *address ? CUDA_SUCCESS : allocate_foreign(request);
}

// (address out, pitch out, width, rows, element size)
static CUresult allocate_pitched(Request *request)
{
    uint64_t *words = request->words, pitch = align_up(words[2], PITCH_ALIGNMENT), size;
    if (!words[0] || !words[1] || __builtin_mul_overflow(pitch, words[3], &size) || !size)
        return forward(request);
    *(size_t *)words[1] = pitch;
    words[1] = size;
    request->entry = ENTRY_cuMemAlloc_v2;
    return allocate_device(request);
}

// A graph's memory stays the driver's. Other memory is there at once, which no stream can tell.
static CUresult allocate_in_stream(Request *request)
{
    if (!request->words[1] || engine_is_capturing(request_stream(request, request->detail)))
        return forward(request);
    request->entry = ENTRY_cuMemAlloc_v2;
    request->detail = ALLOCATION_DEVICE;
    return allocate_device(request);
}

// Memory that stays the driver's. The detail is the word with its size, if the call has one.
static CUresult allocate_unseen(Request *request)
{
    CUresult error;
    do
        error = forward(request);
    while (error == CUDA_ERROR_OUT_OF_MEMORY &&
           shadows_make_room(request->detail ? request->words[request->detail] : 0));
    return error;
}

// (address, size, ...)
static CUresult register_range(Request *request)
{
    uint64_t context = 0;
    TRY(forward(request));
    DRIVER(cuCtxGetId)(NULL, (unsigned long long *)&context);
    add_foreign(ALLOCATION_REGISTERED, request->words[0], request->words[1], 0, context);
    return CUDA_SUCCESS;
}

static CUresult unregister_range(Request *request)
{
    TRY(forward(request));
    forget_foreign(request->words[0], 1);
    return CUDA_SUCCESS;
}

static void give_back(const Record *record)
{
    uint64_t address = record->allocation.address;
    forget_foreign(address, 1);
    if (record->allocation.kind == ALLOCATION_PINNED)
        DRIVER(cuMemFreeHost)((void *)address);
    else
        DRIVER(cuMemFree)(address);
}

static void let_rest(const Record *copy)
{
    const HostStack *stack = caller_stack();
    records_lock();
    Allocation *allocation = allocation_near(copy->allocation.address);
    if (allocation) {
        allocation->freed.host = stack;
        allocation->is_freed = true;
    }
    records_unlock();
    clear_known_ranges();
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

void memory_leave(uint64_t context)
{
    pthread_mutex_lock(&lock);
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
    bool is_fine = found && can_free(found, address, way);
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
    CUstream stream = way == FREE_IN_STREAM ? request_stream(request, 1) : NULL;
    TRY(stream ? DRIVER(cuStreamSynchronize)(stream) : DRIVER(cuCtxSynchronize)());
    program_note_wait(stream);
    if (!stream)
        precedence_note_all_over();
    if (record.slot_count)
        buffers_release(&record, caller_stack());
    else
        let_rest(&record);
    return CUDA_SUCCESS;
}

// (start out, size out, address): the driver would give the mapping, or count the gap.
static CUresult get_range(Request *request)
{
    uint64_t *words = request->words;
    records_lock();
    const Allocation *allocation = allocation_near(words[2]);
    bool is_known =
        allocation && !allocation->is_freed && allocation_contains(allocation, words[2]);
    if (is_known && words[0])
        *(uint64_t *)words[0] = allocation->address;
    if (is_known && words[1])
        *(size_t *)words[1] = allocation->size;
    records_unlock();
    return is_known ? CUDA_SUCCESS : forward(request);
}

static CUresult export_memory(Request *request)
{
    if (!region_holds(request->words[1]))
        return forward(request);
    report_unsupported("the GPU engine cannot share memory from cudaMalloc with another process "
                       "(cudaIpcGetMemHandle); check the program with one process");
    return CUDA_ERROR_NOT_SUPPORTED;
}

const Interception memory_interceptions[] = {
    {"cuMemAlloc_v2", allocate_device, ALLOCATION_DEVICE},
    {"cuMemAllocPitch_v2", allocate_pitched, ALLOCATION_DEVICE},
    {"cuMemAllocAsync", allocate_in_stream, 2}, // the detail is the stream's word
    {"cuMemAllocFromPoolAsync", allocate_in_stream, 3},
    {"cuMemAllocManaged", allocate_foreign, ALLOCATION_MANAGED},
    {"cuMemAllocHost_v2 cuMemHostAlloc", allocate_foreign, ALLOCATION_PINNED},
    {"cuMemCreate", allocate_unseen, 1},
    {"cuArrayCreate_v2 cuArray3DCreate_v2 cuMipmappedArrayCreate", allocate_unseen},
    {"cuMemHostRegister cuMemHostRegister_v2", register_range},
    {"cuMemHostUnregister", unregister_range},
    {"cuMemFree_v2", free_memory, FREE_DEVICE},
    {"cuMemFreeHost", free_memory, FREE_HOST},
    {"cuMemFreeAsync", free_memory, FREE_IN_STREAM},
    {"cuMemGetAddressRange_v2", get_range},
    {"cuIpcGetMemHandle", export_memory},
    {0},
};
