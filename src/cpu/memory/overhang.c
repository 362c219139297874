// Such lanes read what is not padding in smaller pieces, each of which is checked as usual.
#include "cpu/memory/overhang.h"

static LaneMask overhanging_lanes(const Worker *worker, const Request *request)
{
    const AccessSite *site = request->site;
    const Region *region = &worker->regions[site->region];
    LaneMask lanes = 0;
    FOR_EACH_LANE(lane, request->lanes) {
        uint64_t address = request->addresses[lane];
        if (address - region->address < region->span || address % site->size)
            continue;
        Target target = target_of(worker, site->space, address, lane);
        if (!target_allows(&target, site->size, false) &&
            target_allows(&target, site->size - site->padding, false))
            lanes |= lane_bit(lane);
    }
    return lanes;
}

static void take_piece(Parcel *whole, size_t size, size_t offset, const Parcel *part,
                       const Request *piece)
{
    size_t step = piece->site->size;
    FOR_EACH_LANE(lane, piece->lanes) {
        memcpy(whole->values + lane * size + offset, part->values + lane * step, step);
        if (!(part->tainted & lane_bit(lane)))
            continue;
        memcpy(whole->undefined + lane * size + offset, part->undefined + lane * step, step);
        if (!(whole->tainted & lane_bit(lane)))
            whole->taints[lane] = part->taints[lane];
        whole->tainted |= lane_bit(lane);
    }
}

bool overhang_read(Worker *worker, const Request *request, Parcel *parcel)
{
    size_t size = request->site->size, padding = request->site->padding;
    Request piece = *request, rest = *request;
    piece.lanes = overhanging_lanes(worker, request);
    rest.lanes &= ~piece.lanes;
    if (!access_read(worker, &rest, parcel))
        return false;
    FOR_EACH_LANE(lane, piece.lanes) {
        memset(parcel->values + lane * size, 0, size);
        memset(parcel->undefined + lane * size, 0, size);
    }
    AccessSite site = *request->site;
    site.size = (uint8_t)(padding & -padding);
    site.region = 0;
    site.is_exempt &= !site.deferred;
    site.deferred = NULL;
    piece.site = &site;
    for (size_t offset = 0; piece.lanes && offset < size - padding; offset += site.size) {
        Parcel part;
        site.unused_bytes = request->site->deferred ? 0 : request->site->unused_bytes >> offset;
        if (!access_read(worker, &piece, &part))
            return false;
        take_piece(parcel, size, offset, &part, &piece);
        FOR_EACH_LANE(lane, piece.lanes)
            piece.addresses[lane] += site.size;
    }
    return true;
}
