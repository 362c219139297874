// Calls that allocate. Device memory comes from the region; the driver provides the rest,
// with a gap after each piece.
#include "gpu/forward/memory.h"

#include <pthread.h>

#include "base/map.h"
#include "gpu/buffers.h"
#include "gpu/forward/forward.h"
#include "gpu/forward/frees.h"
#include "gpu/shadow/shadows.h"
#include "report/channel.h"

enum { PITCH_ALIGNMENT = 512 };
enum { POOL_STREAM_WORD = 3 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Map foreign_pools; // those of other than plain device memory

void memory_clear_known_ranges(void)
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
    bool was_open = records_forget_open((Bounds){address, address + size + gap});
    records_unlock();
    if (was_open)
        memory_clear_known_ranges();
}

void memory_forget_foreign(uint64_t address, uint64_t size)
{
    records_lock();
    records_forget_foreign(address, size);
    records_forget_open((Bounds){address, address + size});
    records_unlock();
    memory_clear_known_ranges();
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

static CUresult allocate_in_region(Request *request, bool ends_with_context)
{
    uint64_t *address = (uint64_t *)request->words[0], context;
    if (!address || !request->words[1])
        return forward(request);
    TRY(engine_enter(&context));
    frees_catch_up();
    CUresult error;
    do
        error = buffers_allocate(address, request->words[1], ends_with_context ? context : 0);
    while (error == CUDA_ERROR_OUT_OF_MEMORY && shadows_make_room(request->words[1]));
    TRY(error);
    return *address ? CUDA_SUCCESS : allocate_foreign(request);
}

static CUresult allocate_device(Request *request)
{
    return allocate_in_region(request, true);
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

static void add_open(uint64_t address, uint64_t size)
{
    records_lock();
    records_add_open((Bounds){address, address + size});
    records_unlock();
}

static bool is_foreign_pool(uint64_t pool)
{
    pthread_mutex_lock(&lock);
    bool is_foreign = map_get(&foreign_pools, pool);
    pthread_mutex_unlock(&lock);
    return is_foreign;
}

// A graph's memory stays the driver's. Other memory is there at once, which no stream can tell, and
// outlasts its context.
static CUresult allocate_in_stream(Request *request)
{
    uint64_t *words = request->words;
    bool has_pool = request->detail == POOL_STREAM_WORD;
    if (!words[1] || engine_is_capturing(request_stream(request, request->detail)) ||
        (has_pool && is_foreign_pool(words[2]))) {
        TRY(forward(request));
        if (words[1] > MAPPING_GRAIN)
            add_open(*(uint64_t *)words[0], words[1]);
        return CUDA_SUCCESS;
    }
    request->entry = ENTRY_cuMemAlloc_v2;
    request->detail = ALLOCATION_DEVICE;
    return allocate_in_region(request, false);
}

static CUresult note_pool(Request *request, CUmemAllocationType type, const CUmemLocation *location,
                          bool is_shareable)
{
    uint64_t pool = *(uint64_t *)request->words[0];
    pthread_mutex_lock(&lock);
    if (type != CU_MEM_ALLOCATION_TYPE_PINNED || location->type != CU_MEM_LOCATION_TYPE_DEVICE ||
        is_shareable)
        map_put(&foreign_pools, pool, (void *)pool);
    else
        map_remove(&foreign_pools, pool);
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

// (pool out, properties)
static CUresult create_pool(Request *request)
{
    const CUmemPoolProps *pool = (const CUmemPoolProps *)request->words[1];
    TRY(forward(request));
    return note_pool(request, pool->allocType, &pool->location, pool->handleTypes);
}

// (pool out, location, type)
static CUresult get_default_pool(Request *request)
{
    TRY(forward(request));
    return note_pool(request, (CUmemAllocationType)request->words[2],
                     (const CUmemLocation *)request->words[1], false);
}

// Memory that stays the driver's. The detail is the word with its size, if the call has one.
static CUresult allocate_unseen(Request *request)
{
    return forward_with_room(request, request->detail ? request->words[request->detail] : 0);
}

// (address out, size, ...)
static CUresult reserve_range(Request *request)
{
    TRY(forward(request));
    add_open(*(uint64_t *)request->words[0], request->words[1]);
    return CUDA_SUCCESS;
}

// (address, size)
static CUresult free_range(Request *request)
{
    TRY(forward(request));
    memory_forget_foreign(request->words[0], request->words[1]);
    return CUDA_SUCCESS;
}

// (free out, total out). Shadows give way to the program's own allocations.
static CUresult get_free_memory(Request *request)
{
    TRY(forward(request));
    if (request->words[0])
        *(size_t *)request->words[0] += shadows_held();
    return CUDA_SUCCESS;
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
    memory_forget_foreign(request->words[0], 1);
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
    {"cuMemAllocFromPoolAsync", allocate_in_stream, POOL_STREAM_WORD},
    {"cuMemAllocManaged", allocate_foreign, ALLOCATION_MANAGED},
    {"cuMemAllocHost_v2 cuMemHostAlloc", allocate_foreign, ALLOCATION_PINNED},
    {"cuMemCreate", allocate_unseen, 1},
    {"cuArrayCreate_v2 cuArray3DCreate_v2 cuMipmappedArrayCreate cuGraphInstantiate "
     "cuGraphInstantiate_v2 cuGraphInstantiateWithFlags cuGraphInstantiateWithParams",
     allocate_unseen},
    {"cuMemHostRegister cuMemHostRegister_v2", register_range},
    {"cuMemHostUnregister", unregister_range},
    {"cuMemAddressReserve", reserve_range},
    {"cuMemAddressFree", free_range},
    {"cuMemPoolCreate", create_pool},
    {"cuMemGetDefaultMemPool", get_default_pool},
    {"cuMemGetInfo_v2", get_free_memory},
    {"cuMemGetAddressRange_v2", get_range},
    {"cuIpcGetMemHandle", export_memory},
    {0},
};
