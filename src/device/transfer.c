// Moves bytes row by row, and holds the rule for undefined bytes that reach the host.
#include "device/transfer.h"

#include <string.h>

#include "base/reserve.h"
#include "base/settings.h"
#include "check/host_mistakes.h"

// PTX knows no struct layout, so shorter runs of undefined bytes are taken for padding.
enum { SHORTEST_HOLE = 16 };

// One side of a transfer.
typedef struct {
    Place place;
    Allocation *allocation; // NULL in ordinary host memory
    ByteSet *touched;       // NULL if nobody asks
} End;

static End end_at(Place place, Footprint *footprint, TouchKind kind)
{
    End end = {place, allocation_near(place.address)};
    if (end.allocation && !end.allocation->is_freed && footprint)
        end.touched = footprint_bytes(footprint, end.allocation, kind);
    return end;
}

// Only if another thread has reset the device since the work was checked, or a graph has freed it.
static bool is_gone(const End *end)
{
    return end->allocation && end->allocation->is_freed;
}

static bool tracks_definedness(const End *end)
{
    return end->allocation && !allocation_is_host_visible(end->allocation);
}

// Where a row starts: an offset in the allocation, or else a host address.
static uint64_t row_start(const End *end, Extent extent, uint64_t row)
{
    return end->place.address - (end->allocation ? end->allocation->address : 0) +
           row / extent.height * end->place.slice_pitch + row % extent.height * end->place.pitch;
}

static uint8_t *touch_row(const End *end, uint64_t start, uint64_t width)
{
    if (!end->allocation)
        return (uint8_t *)start;
    if (end->touched && start < end->allocation->size)
        byte_set_add(end->touched, start, LESSER(width, end->allocation->size - start));
    return end->allocation->bytes + start;
}

typedef struct {
    uint64_t undefined_bytes;
    uint64_t first, length; // of the first run that is too long for padding
} Holes;

static void find_holes(Holes *holes, const ByteSet *defined, uint64_t at, uint64_t end)
{
    while ((at = byte_set_find(defined, at, end, false)) < end) {
        uint64_t length = byte_set_find(defined, at, end, true) - at;
        holes->undefined_bytes += length;
        if (!holes->length && length >= SHORTEST_HOLE)
            *holes = (Holes){holes->undefined_bytes, at, length};
        at += length;
    }
}

static void check_defined(const Work *work, const End *from)
{
    Extent extent = work->copy.extent;
    uint64_t rows = extent.height * extent.depth;
    Holes holes = {0};
    for (uint64_t row = 0; row < rows; row++) {
        uint64_t start = row_start(from, extent, row);
        find_holes(&holes, &from->allocation->defined, start, start + extent.width);
    }
    if (!holes.length && holes.undefined_bytes == rows * extent.width)
        holes = (Holes){holes.undefined_bytes, row_start(from, extent, 0), extent.width};
    if (holes.length)
        explain_undefined_copy(work->call, work->stack, from->allocation, holes.first, holes.length,
                               holes.undefined_bytes);
}

// Where rows or undefined bytes are scattered, a set of bytes takes a bit for each that they span.
static uint64_t cost_of(const End *end, Extent extent, bool is_scattered)
{
    uint64_t rows = extent.height * extent.depth;
    if (!end->allocation || (rows == 1 && !is_scattered))
        return 0;
    uint64_t span = row_start(end, extent, rows - 1) - row_start(end, extent, 0) + extent.width;
    return span / 8 * (tracks_definedness(end) + (end->touched != NULL));
}

static CUresult check_room(const Work *work, uint64_t cost)
{
    if (reserve_renew() && reserve_has_room(cost))
        return CUDA_SUCCESS;
    return no_memory_to("check %s", work->call);
}

static void copy_rows(const End *to, const End *from, Extent extent)
{
    for (uint64_t row = 0; row < extent.height * extent.depth; row++) {
        uint64_t target = row_start(to, extent, row), source = row_start(from, extent, row);
        if (to->allocation)
            allocation_will_fill(to->allocation, target, extent.width);
        memmove(touch_row(to, target, extent.width), touch_row(from, source, extent.width),
                extent.width);
        if (tracks_definedness(to) && tracks_definedness(from))
            byte_set_copy(&to->allocation->defined, target, &from->allocation->defined, source,
                          extent.width);
        else if (tracks_definedness(to))
            byte_set_add(&to->allocation->defined, target, extent.width);
    }
}

CUresult transfer_copy(const Work *work, Footprint *footprint)
{
    End to = end_at(work->copy.to, footprint, TOUCH_WRITE);
    End from = end_at(work->copy.from, footprint, TOUCH_READ);
    if (is_gone(&to) || is_gone(&from)) {
        explain_late_transfer(work->call, work->stack,
                              is_gone(&to) ? to.allocation : from.allocation, is_gone(&to));
        return CUDA_SUCCESS;
    }
    bool is_scattered =
        tracks_definedness(&to) && tracks_definedness(&from) && !from.allocation->defined.is_full;
    TRY(check_room(work, cost_of(&to, work->copy.extent, is_scattered) +
                             cost_of(&from, work->copy.extent, is_scattered)));
    bool reaches_host = !to.allocation || allocation_is_on_host(to.allocation);
    if (reaches_host && tracks_definedness(&from) && settings()->check_init &&
        !from.allocation->defined.is_full)
        check_defined(work, &from);
    copy_rows(&to, &from, work->copy.extent);
    if (tracks_definedness(&to))
        byte_set_settle(&to.allocation->defined);
    return CUDA_SUCCESS;
}

void transfer_plain(Copy copy)
{
    copy_rows(&(End){copy.to}, &(End){copy.from}, copy.extent);
}

static void fill_row(uint8_t *bytes, uint64_t width, uint32_t value, unsigned element_size)
{
    uint32_t mask = (uint32_t)low_bits(8 * element_size);
    if ((value & mask) == ((value & 0xff) * 0x01010101 & mask)) {
        memset(bytes, (int)(value & 0xff), width);
        return;
    }
    memcpy(bytes, &value, element_size);
    for (uint64_t done = element_size; done < width; done *= 2)
        memcpy(bytes + done, bytes, LESSER(done, width - done));
}

CUresult transfer_fill(const Work *work, Footprint *footprint)
{
    const Fill *fill = &work->fill;
    End to = end_at(fill->to, footprint, TOUCH_WRITE);
    if (is_gone(&to))
        explain_late_transfer(work->call, work->stack, to.allocation, true);
    if (!to.allocation || is_gone(&to))
        return CUDA_SUCCESS;
    Extent extent = fill->extent;
    TRY(check_room(work, cost_of(&to, extent, false)));
    for (uint64_t row = 0; row < extent.height * extent.depth; row++) {
        uint64_t start = row_start(&to, extent, row);
        uint8_t *bytes = touch_row(&to, start, extent.width);
        if (fill->value || !allocation_clear_lazily(to.allocation, start, extent.width)) {
            allocation_will_fill(to.allocation, start, extent.width);
            fill_row(bytes, extent.width, fill->value, fill->element_size);
        }
        byte_set_add(&to.allocation->defined, start, extent.width);
    }
    byte_set_settle(&to.allocation->defined);
    return CUDA_SUCCESS;
}
