// Shared memory has a mask of undefined bits for each byte. Global memory has one bit for each
// byte, so a byte that is defined in part counts as defined there.
#include "cpu/memory/definedness.h"

#include "cpu/taint.h"

// Lanes with gaps between them go into the set as many at a time as 64 bits cover.
static void add_with_gaps(Run run, unsigned size, ByteSet *set)
{
    uint64_t bits = 0;
    unsigned shift = 0;
    for (unsigned left = lane_count(run.lanes); left--;) {
        bits |= low_bits(size) << shift;
        shift += run.stride;
        if (!left || shift + size > 64) {
            byte_set_add_bits(set, run.offset, bits);
            run.offset += shift;
            bits = shift = 0;
        }
    }
}

void spread_add_to_set(const Spread *spread, unsigned size, uint64_t start, ByteSet *set)
{
    FOR_EACH_RUN(run, spread, size) {
        run.offset += start;
        if (run.stride > size)
            add_with_gaps(run, size, set);
        else
            byte_set_add(set, run.offset, run.stride ? lane_count(run.lanes) * size : size);
    }
}

void definedness_mark(Region *region, const Spread *spread, unsigned size)
{
    static const uint8_t zeroes[WARP_SIZE * LINE_BYTES]; // a bulk copy stores whole lines
    if (region->undefined)
        spread_write(spread, size, zeroes, region->undefined);
    else
        spread_add_to_set(spread, size, region->start, region->defined);
}

void definedness_mark_one(Region *region, uint32_t offset, unsigned size)
{
    if (region->undefined)
        memset(region->undefined + offset, 0, size);
    else
        byte_set_add(region->defined, region->start + offset, size);
}

// Arrays tend to be filled before they are read, so one look at each byte serves all later loads.
static void extend_defined_part(Region *region)
{
    uint32_t end = *region->defined_up_to, size = (uint32_t)region->object.size;
    while (end + CHUNK_BYTES <= size &&
           chunk_is_zero(*(const WordChunk *)(region->undefined + end)))
        end += CHUNK_BYTES;
    while (end < size && !region->undefined[end])
        end++;
    *region->defined_up_to = end;
}

static bool is_defined_at(const Region *region, uint32_t offset, unsigned size)
{
    if (region->undefined)
        return !any_bits(region->undefined + offset, size);
    return byte_set_bits(region->defined, region->start + offset, size) == low_bits(size);
}

bool definedness_inspect(Region *region, const Spread *spread, unsigned size)
{
    if (region->undefined) {
        if (!region->undefined[*region->defined_up_to])
            extend_defined_part(region);
        return region_is_defined(region, spread, size) ||
               spread_is_zero(spread, size, region->undefined);
    }
    FOR_EACH_RUN(run, spread, size) {
        if (run.stride == size && lane_count(run.lanes) > 1) {
            if (!byte_set_has_all(region->defined, region->start + run.offset,
                                  lane_count(run.lanes) * size))
                return false;
            continue;
        }
        FOR_EACH_LANE(lane, run.stride ? run.lanes : lane_bit(first_lane(run.lanes)))
            if (!is_defined_at(region, spread->offsets[lane], size))
                return false;
    }
    return true;
}

// Names the word of shared memory that holds byte `offset` of the region.
static uint64_t cell_of(const Region *region, uint32_t offset)
{
    return UINT64_C(1) << 63 | (uint64_t)region->block->order.id << 32 |
           (region->shadow_offset + offset) / 4;
}

void definedness_read(Worker *worker, const Request *request, const Region *region,
                      const Spread *spread, Parcel *parcel)
{
    unsigned size = request->site->size;
    FOR_EACH_LANE(lane, spread->lanes) {
        uint32_t offset = spread->offsets[lane];
        if (is_defined_at(region, offset, size))
            continue;
        uint8_t *undefined = parcel->undefined + (size_t)lane * size;
        uint64_t defined =
            region->undefined ? 0 : byte_set_bits(region->defined, region->start + offset, size);
        for (unsigned at = 0; at < size; at++)
            undefined[at] = region->undefined   ? region->undefined[offset + at]
                            : defined >> at & 1 ? 0
                                                : 0xff;
        // Atomics on small values are built from a load and a swap of the word around them.
        if ((size & worker->grid->program->swap_sizes) && request->site->element_count == 1 &&
            memchr(undefined, 0, size))
            continue;
        for (const uint8_t *byte = undefined; !*byte && byte < undefined + size - 1; byte++)
            offset++;
        parcel->tainted |= lane_bit(lane);
        if (!region->undefined ||
            !taint_recall(&worker->sources, cell_of(region, offset), &parcel->taints[lane]))
            parcel->taints[lane] = taint_of_load(&worker->sources, request->place, &region->object,
                                                 region->start + offset);
    }
}

static void write_shared(Worker *worker, Region *region, uint32_t offset, const uint8_t *undefined,
                         unsigned size, Taint taint)
{
    memcpy(region->undefined + offset, undefined, size);
    *region->defined_up_to = LESSER(*region->defined_up_to, offset);
    for (unsigned at = 0; at < size; at += 4)
        taint_remember(&worker->sources, cell_of(region, offset + at), taint);
}

void definedness_write(Worker *worker, const Request *request, Region *region, const Spread *spread,
                       const Parcel *parcel)
{
    unsigned size = request->site->size;
    FOR_EACH_LANE(lane, spread->lanes & parcel->tainted) {
        const uint8_t *undefined = parcel->undefined + (size_t)lane * size;
        uint32_t offset = spread->offsets[lane];
        Taint taint = parcel->taints[lane];
        if (region->undefined) {
            write_shared(worker, region, offset, undefined, size, taint);
        } else if (taint.is_computed || worker->sources.all.items[taint.source].is_absent_lane) {
            taint_report(worker, taint, USE_STORE, request->place, lane);
        } else if (region->defined) {
            map_put(&worker->written, (uintptr_t)region->object.allocation,
                    (void *)region->object.allocation);
            for (unsigned at = 0; at < size; at++)
                if (undefined[at] == 0xff)
                    byte_set_remove(region->defined, region->start + offset + at, 1);
        }
    }
}
