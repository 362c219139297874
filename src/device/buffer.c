// Allocating and freeing for the host, and the rules for what may be freed how.
#include "device/buffer.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/host_maps.h"
#include "base/reserve.h"
#include "check/host_mistakes.h"
#include "device/capture.h"
#include "device/fault.h"
#include "device/graph_memory.h"

enum { PITCH_ALIGNMENT = 512, REGISTER_FLAGS = 2 * CU_MEMHOSTREGISTER_READ_ONLY - 1 };

static uint64_t device_bytes[MOST_DEVICES];
static size_t host_visible_count;

static bool is_host_mapped(uint64_t address, uint64_t size)
{
    uint64_t first = address & ~((uint64_t)getpagesize() - 1);
    return msync((void *)first, address + size - first, MS_ASYNC) == 0;
}

static bool is_host_writable(uint64_t address, uint64_t size)
{
    HostMaps host = host_maps_read();
    bool is_writable = true;
    FOR_EACH_ITEM(map, &host.maps)
        if (map->start < address + size && address < map->end && !map->is_writable)
            is_writable = false;
    host_maps_release(&host);
    return is_writable;
}

static void adopt(Allocation *allocation, unsigned flags)
{
    Owner *owner = allocation->owner = NEW(Owner);
    *owner = (Owner){.context = context_current(), .flags = flags};
    if (allocation_is_host_visible(allocation))
        host_visible_count++;
    else
        device_bytes[owner->context->device] += allocation->size;
    fault_handler_install();
}

Allocation *buffer_new(AllocationKind kind, uint64_t size, unsigned flags)
{
    // Pinned memory is the host's, and managed memory may be, so a full device refuses neither.
    bool is_on_device = kind != ALLOCATION_PINNED && kind != ALLOCATION_MANAGED;
    if (size > DEVICE_MEMORY - (is_on_device ? device_bytes[context_current()->device] : 0))
        return NULL;
    Allocation *allocation = allocation_create(kind, size, (Actor){.host = caller_stack()});
    if (allocation)
        adopt(allocation, flags);
    else if (reserve_is_short())
        no_memory_to("keep track of an allocation");
    return allocation;
}

CUresult buffer_allocate(uint64_t *address, uint64_t size, AllocationKind kind, unsigned flags)
{
    if (!size && !caller()->runtime && kind != ALLOCATION_PINNED)
        return mistake(CUDA_ERROR_INVALID_VALUE, "skip the allocation when the size is 0",
                       "%s is asked for 0 bytes", caller()->name);
    Allocation *allocation = size ? buffer_new(kind, size, flags) : NULL;
    *address = allocation ? allocation->address : 0;
    return allocation || !size ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult buffer_allocate_pitched(uint64_t *address, size_t *pitch, size_t width, size_t rows)
{
    uint64_t size;
    if (width > DEVICE_MEMORY ||
        __builtin_mul_overflow(align_up(width, PITCH_ALIGNMENT), rows, &size))
        return CUDA_ERROR_OUT_OF_MEMORY;
    *pitch = align_up(width, PITCH_ALIGNMENT);
    return buffer_allocate(address, size, ALLOCATION_DEVICE, 0);
}

CUresult buffer_allocate_in_stream(uint64_t *address, uint64_t size, Pool *pool, Stream *stream)
{
    *address = 0;
    if (!size)
        return CUDA_SUCCESS;
    TRY(capture_check_submission(stream));
    if (!pool_has_room(pool, size))
        return CUDA_ERROR_OUT_OF_MEMORY;
    TRY(context_push_for(pool->device, stream->context));
    Allocation *allocation = buffer_new(ALLOCATION_DEVICE, size, 0);
    context_pop();
    if (!allocation)
        return CUDA_ERROR_OUT_OF_MEMORY;
    allocation->owner->pool = stream->capture ? 0 : pool->handle;
    allocation->owner->belongs_to_graph = stream->capture;
    pool_account(allocation->owner->pool, (int64_t)size);
    Work work = work_new(WORK_ALLOCATE);
    *address = work.address = allocation->address;
    return stream_submit(stream, work);
}

CUresult buffer_register(void *bytes, uint64_t size, unsigned flags)
{
    uint64_t address = (uint64_t)bytes;
    const Allocation *known = allocation_near(address);
    TRY(check_flags(flags, REGISTER_FLAGS));
    if (known && allocation_is_host_visible(known))
        return known->kind == ALLOCATION_REGISTERED ? CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED
                                                    : CUDA_ERROR_INVALID_VALUE;
    if (!size || known || address + size < address || !is_host_mapped(address, size))
        return mistake(CUDA_ERROR_INVALID_VALUE,
                       "register memory that the host has allocated, with its size in bytes",
                       "%s is given %" PRIu64 " bytes at %#" PRIx64 ", which are not host memory",
                       caller()->name, size, address);
    if (!(flags & CU_MEMHOSTREGISTER_READ_ONLY) && !is_host_writable(address, size))
        return mistake(CUDA_ERROR_INVALID_VALUE,
                       "read-only memory needs the flag cudaHostRegisterReadOnly",
                       "%s is given memory that the host cannot write", caller()->name);
    Allocation *allocation = allocation_register(bytes, size, (Actor){.host = caller_stack()});
    if (!allocation)
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    allocation->is_read_only = flags & CU_MEMHOSTREGISTER_READ_ONLY;
    adopt(allocation, flags);
    return CUDA_SUCCESS;
}

void buffer_finish_free(Allocation *allocation, const HostStack *stack)
{
    Owner *owner = allocation->owner;
    if (owner && owner->belongs_to_graph) {
        byte_set_remove(&allocation->defined, 0, allocation->size);
        allocation->freed.host = stack;
        allocation->is_freed = true;
        return;
    }
    if (owner && allocation_is_host_visible(allocation))
        host_visible_count--;
    else if (owner)
        device_bytes[owner->context->device] -= allocation->size;
    allocation->owner = NULL;
    free(owner ? owner->advice : NULL);
    free(owner);
    allocation_free(allocation, (Actor){.host = stack});
    queue_collect();
}

static bool is_released(const Allocation *allocation)
{
    const Owner *owner = allocation->owner;
    return owner && owner->belongs_to_graph ? false : allocation->is_freed || allocation->released;
}

// Checks that `address` is the start of a live allocation of one of two kinds, and marks it.
static CUresult release(uint64_t address, AllocationKind kind, AllocationKind other_kind,
                        Allocation **released)
{
    Allocation *allocation = *released = allocation_near(address);
    if (!allocation || is_released(allocation) || allocation->address != address ||
        (allocation->kind != kind && allocation->kind != other_kind) || !allocation->owner ||
        allocation->is_variable ||
        (allocation->owner->belongs_to_graph && !allocation->owner->is_launched)) {
        explain_invalid_free(allocation, address);
        return kind == ALLOCATION_REGISTERED && !allocation ? CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED
                                                            : CUDA_ERROR_INVALID_VALUE;
    }
    graph_memory_set_launched(address, false);
    if (!allocation->owner->belongs_to_graph) {
        allocation->released = caller_stack();
        pool_account(allocation->owner->pool, -(int64_t)allocation->size);
    }
    return CUDA_SUCCESS;
}

static CUresult free_after_work(uint64_t address, AllocationKind kind, AllocationKind other_kind)
{
    if (!address)
        return CUDA_SUCCESS;
    Allocation *allocation;
    TRY(release(address, kind, other_kind, &allocation));
    Context *context = allocation->owner->context;
    uint64_t serial = allocation->serial;
    if (context_current())
        queue_synchronize(&context_current()->all_work);
    CUresult error = context_synchronize(context);
    if (allocation->serial == serial && !allocation->is_freed) // a reset may have come between
        buffer_finish_free(allocation, caller_stack());
    return error;
}

CUresult buffer_free(uint64_t address)
{
    return free_after_work(address, ALLOCATION_DEVICE, ALLOCATION_MANAGED);
}

CUresult buffer_free_host(uint64_t address)
{
    return free_after_work(address, ALLOCATION_PINNED, ALLOCATION_PINNED);
}

CUresult buffer_unregister(uint64_t address)
{
    return free_after_work(address, ALLOCATION_REGISTERED, ALLOCATION_REGISTERED);
}

CUresult buffer_free_in_stream(uint64_t address, Stream *stream)
{
    if (!address)
        return CUDA_SUCCESS;
    TRY(capture_check_submission(stream));
    Allocation *allocation = graph_memory_at(address);
    if (!stream->capture)
        TRY(release(address, ALLOCATION_DEVICE, ALLOCATION_DEVICE, &allocation));
    else if (!allocation || allocation->address != address)
        return mistake(CUDA_ERROR_INVALID_VALUE, "free other memory outside the capture",
                       "%s is captured with memory that no graph allocates", caller()->name);
    Work work = work_new(WORK_FREE);
    work.address = address;
    return stream_submit(stream, work);
}

static void free_if_in(Allocation *allocation, void *context)
{
    Owner *owner = allocation->owner;
    if (!owner && allocation->heap == &((Context *)context)->heap)
        buffer_finish_free(allocation, caller_stack());
    if (!owner || owner->context != context || allocation->is_variable)
        return;
    if (owner->pool && !allocation->released)
        return; // memory from a pool belongs to no context
    graph_memory_detach(allocation);
    buffer_finish_free(allocation, caller_stack());
}

void buffers_free(Context *context)
{
    allocation_visit(free_if_in, context);
    context->heap.in_use = 0;
}

Allocation *buffer_at(uint64_t address)
{
    Allocation *allocation = allocation_near(address);
    bool is_there = allocation && allocation_contains(allocation, address);
    return is_there && !is_released(allocation) ? allocation : NULL;
}

bool buffers_are_host_visible(void)
{
    return host_visible_count;
}

uint64_t buffers_size(int device)
{
    return device_bytes[device];
}

// After a kernel's fault every free fails, so what is left then is not the program's doing.
static void report_if_leaked(Allocation *allocation, void *unused)
{
    (void)unused;
    const Owner *owner = allocation->owner;
    if (owner && !allocation->is_variable && !owner->belongs_to_graph && !allocation->released &&
        owner->context->sticky_error == CUDA_SUCCESS && allocation->kind != ALLOCATION_REGISTERED)
        explain_leak(allocation);
}

void buffers_report_leaks(void)
{
    allocation_visit(report_if_leaked, NULL);
}
