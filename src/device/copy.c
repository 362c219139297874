// The rules for copies and fills, and "API synchronization behavior" of the CUDA manuals.
#include "device/copy.h"

#include <inttypes.h>
#include <string.h>

#include "check/host_mistakes.h"
#include "device/buffer.h"
#include "device/mapping.h"
#include "device/transfer.h"
#include "memory/territory.h"

enum { NULL_PAGE = 4096 };

static bool is_empty(Extent extent)
{
    return !extent.width || !extent.height || !extent.depth;
}

// From the box's first byte to its last; UINT64_MAX if that overflows.
static uint64_t span_of(Place place, Extent extent)
{
    uint64_t slices, rows, span;
    if (__builtin_mul_overflow(extent.depth - 1, place.slice_pitch, &slices) ||
        __builtin_mul_overflow(extent.height - 1, place.pitch, &rows) ||
        __builtin_add_overflow(slices, rows, &span) ||
        __builtin_add_overflow(span, extent.width, &span))
        return UINT64_MAX;
    return span;
}

static CUresult check_pitch(Place place, Extent extent, const char *side)
{
    bool has_rows = extent.height > 1 || extent.depth > 1;
    bool has_own_error = has_rows && caller()->runtime && strstr(caller()->name, "Memcpy");
    if ((has_rows || (place.pitch && caller()->runtime)) && extent.width > place.pitch)
        return mistake(has_own_error ? (CUresult)RUNTIME_INVALID_PITCH : CUDA_ERROR_INVALID_VALUE,
                       "give the width and the pitch in bytes; the pitch is the distance from one "
                       "row to the next, and at least the width",
                       "%s is given rows of %" PRIu64 " bytes, but the %s's pitch is only %" PRIu64,
                       caller()->name, extent.width, side, place.pitch);
    if (extent.depth > 1 && extent.height > place.slice_pitch / place.pitch)
        return mistake(CUDA_ERROR_INVALID_VALUE, "give the number of rows that a whole slice has",
                       "%s is given %" PRIu64 " rows, but the %s's slices have only %" PRIu64,
                       caller()->name, extent.height, side, place.slice_pitch / place.pitch);
    return CUDA_SUCCESS;
}

// A copy may run on beyond registered memory: it is the host's own, like what follows it.
static CUresult check_place(Place place, Extent extent, Residence residence, bool is_written)
{
    const char *side = is_written ? "destination" : "source";
    TRY(check_pitch(place, extent, side));
    if (place.address < NULL_PAGE)
        return mistake(CUDA_ERROR_INVALID_VALUE,
                       "allocate the memory first, and check that the allocation succeeds",
                       "%s is given a null pointer as its %s", caller()->name, side);
    const Allocation *allocation = allocation_near(place.address);
    uint64_t span = span_of(place, extent);
    if (!territory_is_ours(place.address) && (residence != ON_DEVICE || !allocation)) {
        if (residence != ON_DEVICE)
            return CUDA_SUCCESS;
        explain_wrong_side(NULL, place.address, side);
        return CUDA_ERROR_INVALID_VALUE;
    }
    if (!allocation || buffer_at(place.address) != allocation ||
        !allocation_contains_range(allocation, place.address, span)) {
        explain_bad_range(allocation, place.address, span, is_written);
        return CUDA_ERROR_INVALID_VALUE;
    }
    return allocation->has_shared_pages ? mapping_check(place.address, span) : CUDA_SUCCESS;
}

static bool is_on_device(uint64_t address)
{
    const Allocation *allocation = allocation_near(address);
    return allocation && !allocation_is_on_host(allocation);
}

// The manual calls the result undefined. With unified addresses a GPU goes by the pointers.
static void check_host_side(uint64_t address, Residence residence, const char *side)
{
    const Allocation *allocation = allocation_near(address);
    if (residence == ON_HOST && allocation && !allocation_is_host_visible(allocation))
        explain_wrong_side(allocation, address, side);
}

CUresult copy_prepare(Work *work, Copy copy, Direction direction)
{
    *work = work_new(is_empty(copy.extent) ? WORK_NOTHING : WORK_COPY);
    work->copy = copy;
    if (work->kind == WORK_NOTHING)
        return CUDA_SUCCESS;
    TRY(check_place(copy.to, copy.extent, direction.to, true));
    TRY(check_place(copy.from, copy.extent, direction.from, false));
    check_host_side(copy.to.address, direction.to, "destination");
    check_host_side(copy.from.address, direction.from, "source");
    return CUDA_SUCCESS;
}

CUresult fill_prepare(Work *work, Fill fill)
{
    *work = work_new(is_empty(fill.extent) ? WORK_NOTHING : WORK_FILL);
    work->fill = fill;
    if (work->kind == WORK_NOTHING)
        return CUDA_SUCCESS;
    TRY(check_place(fill.to, fill.extent, ON_DEVICE, true));
    if ((fill.to.address | (fill.extent.height > 1 ? fill.to.pitch : 0)) % fill.element_size)
        return mistake(CUDA_ERROR_INVALID_VALUE, "align the address and the pitch to the element",
                       "%s is given an address or pitch that is no multiple of %u", caller()->name,
                       fill.element_size);
    return CUDA_SUCCESS;
}

CUresult copy_check_again(const Work *work)
{
    if (work->kind == WORK_FILL)
        return check_place(work->fill.to, work->fill.extent, ON_DEVICE, true);
    if (work->kind != WORK_COPY)
        return CUDA_SUCCESS;
    TRY(check_place(work->copy.to, work->copy.extent, ANYWHERE, true));
    return check_place(work->copy.from, work->copy.extent, ANYWHERE, false);
}

// The program may reuse pageable memory as soon as the call returns.
static bool stage_source(Work *work)
{
    Copy *copy = &work->copy;
    Extent extent = copy->extent;
    work->byte_count = extent.width * extent.height * extent.depth;
    work->bytes = malloc(work->byte_count);
    if (!work->bytes)
        return false;
    Place staged = {(uint64_t)work->bytes, extent.width, extent.width * extent.height};
    transfer_plain((Copy){staged, copy->from, extent});
    copy->from = staged;
    return true;
}

static CUresult check_pool_access(uint64_t address, const Stream *stream)
{
    const Allocation *allocation = allocation_near(address);
    const Pool *pool = allocation && allocation->owner
                           ? handle_object(HANDLE_POOL, allocation->owner->pool)
                           : NULL;
    int device = stream->context->device;
    if (!pool || pool->device == device || pool->peers >> device & 1)
        return CUDA_SUCCESS;
    return mistake(CUDA_ERROR_INVALID_VALUE, "give the device access with cudaMemPoolSetAccess",
                   "%s is given a stream of device %d, which has no access to the memory's pool",
                   caller()->name, device);
}

// Whether a call without a stream has to return only when it has finished with this memory.
static bool is_awaited_at(uint64_t address)
{
    const Allocation *allocation = allocation_near(address);
    return !allocation || allocation_is_host_visible(allocation) ||
           (allocation->owner && allocation->owner->syncs_operations);
}

CUresult copy_submit(Copy copy, Direction direction, Stream *stream)
{
    Work work;
    TRY(copy_prepare(&work, copy, direction));
    if (work.kind == WORK_NOTHING)
        return CUDA_SUCCESS;
    uint64_t to = copy.to.address, from = copy.from.address;
    if (!stream && (is_awaited_at(to) || is_awaited_at(from)))
        return stream_submit_and_wait(stream_default(), work);
    if (!stream)
        return stream_submit(stream_default(), work);
    if (is_on_device(to) != is_on_device(from))
        TRY(check_pool_access(is_on_device(to) ? to : from, stream));
    if (stream->capture)
        return stream_submit(stream, work);
    if (!allocation_near(to) || (!is_on_device(to) && !is_on_device(from)))
        return stream_submit_and_wait(stream, work);
    // On an idle queue the copy is made before the call returns.
    if (!allocation_near(from) && !queue_is_idle() && !stage_source(&work))
        return no_memory_to("hold the source of %s", caller()->name);
    return stream_submit(stream, work);
}

CUresult fill_submit(Fill fill, Stream *stream)
{
    Work work;
    TRY(fill_prepare(&work, fill));
    if (work.kind == WORK_NOTHING)
        return CUDA_SUCCESS;
    if (!stream && is_awaited_at(fill.to.address))
        return stream_submit_and_wait(stream_default(), work);
    return stream_submit(stream ? stream : stream_default(), work);
}
