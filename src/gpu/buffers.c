// Maps memory into the region, and keeps the kernels' table of slots in step.
#include "gpu/buffers.h"

#include <pthread.h>

#include "base/list.h"
#include "gpu/shadow/shadows.h"

enum { BUFFER_ALIGNMENT = 512, LARGEST_SMALL_BUFFER = MAPPING_GRAIN / 2 };

// Blocks are rounded up to powers of two, and so need twice the limit. Of the spare room, freed
// blocks fill one half while they rest. The other is for sizes that come later.
enum { HEAP_SPARE_FACTOR = 6, MOST_HEAP_SPARE = 1 << 30 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUmemGenericAllocationHandle shared_grain;
static uint64_t shared_used = MAPPING_GRAIN;
static LIST(Slots) stale;
static uint64_t heap_context;
static atomic_bool has_heap, is_behind;

// Empty bounds take an allocation out of the kernels' sight.
static CUresult publish(Slots slots, Bounds bounds)
{
    TRY(engine_fill(engine_region()->start + SLOT_TABLE_OFFSET + slots.first * sizeof bounds,
                    &bounds, sizeof bounds, slots.count));
    if (bounds.end)
        shadows_attach(slots, bounds);
    else
        shadows_detach(slots);
    return CUDA_SUCCESS;
}

// Small buffers share a grain of memory, which each of them maps at an address of its own.
static CUresult map_small(uint64_t mapping, uint64_t size, uint64_t *offset)
{
    if (size > MAPPING_GRAIN - shared_used) {
        CUmemGenericAllocationHandle fresh;
        TRY(engine_create_memory(&fresh, MAPPING_GRAIN));
        if (shared_grain)
            DRIVER(cuMemRelease)(shared_grain);
        shared_grain = fresh;
        shared_used = 0;
    }
    TRY(engine_map(mapping, MAPPING_GRAIN, shared_grain));
    *offset = shared_used;
    shared_used += align_up(size, BUFFER_ALIGNMENT);
    return CUDA_SUCCESS;
}

static void mark_freed(const Record *copy, const HostStack *stack)
{
    records_lock();
    Record *record = record_near(copy->mapping.start);
    record->allocation.freed.host = stack;
    record->allocation.is_freed = true;
    records_unlock();
}

static Record *place(uint64_t size)
{
    records_lock();
    Record *record = records_place(size);
    if (record)
        record->mapping = (Bounds){record->allocation.address,
                                   record->allocation.address + align_up(size, MAPPING_GRAIN)};
    records_unlock();
    return record;
}

CUresult buffers_allocate(uint64_t *address, uint64_t size, uint64_t context)
{
    *address = 0;
    TRY(buffers_catch_up());
    Record *record = place(size);
    if (!record)
        return CUDA_SUCCESS;
    Bounds mapping = record->mapping;
    uint64_t offset = 0;
    pthread_mutex_lock(&lock);
    CUresult error = size <= LARGEST_SMALL_BUFFER
                         ? map_small(mapping.start, size, &offset)
                         : engine_map_new(mapping.start, mapping.end - mapping.start);
    pthread_mutex_unlock(&lock);
    if (error != CUDA_SUCCESS) {
        mark_freed(record, NULL);
        return error;
    }
    const HostStack *stack = caller_stack();
    records_lock();
    *address = record->allocation.address += offset;
    record->allocation.allocated.host = stack;
    record->context = context;
    record->may_leak = true;
    records_unlock();
    return publish((Slots){record->first_slot, record->slot_count},
                   (Bounds){*address, *address + size});
}

void buffers_release(const Record *record, const HostStack *stack)
{
    publish((Slots){record->first_slot, record->slot_count}, (Bounds){0});
    DRIVER(cuMemUnmap)(record->mapping.start, record->mapping.end - record->mapping.start);
    mark_freed(record, stack);
}

// The heap's slots stay empty in the table, so every access to it gets the full check.
static CUresult create_heap(uint64_t context)
{
    size_t limit;
    TRY(DRIVER(cuCtxGetLimit)(&limit, CU_LIMIT_MALLOC_HEAP_SIZE));
    uint64_t spare = LESSER(limit * HEAP_SPARE_FACTOR, MOST_HEAP_SPARE);
    uint64_t size = align_up(2 * limit + spare + 1, MAPPING_GRAIN);
    uint64_t owners = size / HEAP_GRAIN * sizeof(uint32_t);
    Record *record = place(size + owners);
    if (!record)
        return CUDA_ERROR_OUT_OF_MEMORY;
    record->allocation.kind = ALLOCATION_HEAP;
    Bounds heap = record->mapping;
    CUresult error = engine_map_new(heap.start, heap.end - heap.start);
    if (error != CUDA_SUCCESS) {
        mark_freed(record, NULL);
        return error;
    }
    record->context = heap_context = context;
    HeapState fresh = {heap.start, size, (uint32_t *)(heap.start + size), limit,
                       .quarantine = spare / 2};
    TRY(engine_clear(heap.start + size, owners));
    TRY(engine_write(STATE_ADDRESS(heap), &fresh, sizeof fresh));
    has_heap = true;
    return CUDA_SUCCESS;
}

CUresult buffers_provide_heap(uint64_t context)
{
    if (has_heap)
        return CUDA_SUCCESS;
    pthread_mutex_lock(&lock);
    CUresult error = has_heap ? CUDA_SUCCESS : create_heap(context);
    pthread_mutex_unlock(&lock);
    return error;
}

void buffers_leave(uint64_t context)
{
    size_t count;
    Record *live = records_list(&count);
    pthread_mutex_lock(&lock);
    if (context == heap_context)
        has_heap = false;
    for (const Record *record = live; record < live + count; record++) {
        if (record->context != context)
            continue;
        if (!record->slot_count) {
            records_lock();
            records_forget_foreign(record->allocation.address, record->allocation.size);
            records_unlock();
            continue;
        }
        DRIVER(cuMemUnmap)(record->mapping.start, record->mapping.end - record->mapping.start);
        mark_freed(record, caller_stack());
        LIST_ADD(&stale, (Slots){record->first_slot, record->slot_count});
        is_behind = true;
    }
    pthread_mutex_unlock(&lock);
    free(live);
}

CUresult buffers_catch_up(void)
{
    if (!is_behind)
        return CUDA_SUCCESS;
    CUresult error = CUDA_SUCCESS;
    pthread_mutex_lock(&lock);
    if (!has_heap)
        error = engine_clear(STATE_ADDRESS(heap), sizeof(HeapState));
    while (stale.count && error == CUDA_SUCCESS)
        error = publish(stale.items[--stale.count], (Bounds){0});
    is_behind = stale.count;
    pthread_mutex_unlock(&lock);
    return error;
}
