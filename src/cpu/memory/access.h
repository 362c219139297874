// The general way to memory, for any instruction and any addresses. It makes every check.
#pragma once

#include "check/race_log.h"
#include "cpu/memory/region.h"

enum { LARGEST_ACCESS = 32 };

// A value for each lane: lane n's starts at byte n times the access's size.
typedef struct {
    _Alignas(32) uint8_t values[WARP_SIZE * LARGEST_ACCESS];
    LaneMask tainted; // the next two count only for these lanes
    uint8_t undefined[WARP_SIZE * LARGEST_ACCESS];
    Taint taints[WARP_SIZE];
} Parcel;

// An access by lanes of `worker->warp`.
typedef struct {
    const AccessSite *site;
    Place place;
    LaneMask lanes;
    const Knowledge *issued; // see Access
    uint64_t addresses[WARP_SIZE];
} Request;

// For the active lanes, from the site's address slot plus `offset`.
void request_prepare(Request *request, const Worker *worker, const AccessSite *site,
                     int64_t offset);

// These return false if the launch has failed. With --keep-going a bad lane reads zeroes instead.
bool access_read(Worker *worker, const Request *request, Parcel *parcel);
bool access_write(Worker *worker, const Request *request, const Parcel *parcel);

// Calls `visit` for each group of lanes that go to one region, and `visit_local` for each lane that
// goes to local memory, with its offset in the frame. Either may be NULL.
typedef struct Visitor {
    void (*visit)(Worker *worker, const Request *request, Region *region, const Spread *spread,
                  void *argument);
    void (*visit_local)(Worker *worker, const Request *request, Frame *frame, uint32_t offset,
                        unsigned lane, void *argument);
} Visitor;

bool access_visit(Worker *worker, const Request *request, Visitor visitor, void *argument);

// The parts of an access to one region, for handlers that have found it themselves.

ALWAYS_INLINE bool access_is_watched(const Region *region, uint32_t phase)
{
    return region->watch & (phase | UINT32_C(1) << WATCH_ALWAYS);
}

ALWAYS_INLINE void access_describe(Access *access, Worker *worker, const AccessSite *site,
                                   Place place, const Region *region)
{
    const WarpOrder *order = worker->warp->order;
    uint32_t action = site->record.action | place | order->index << WARP_SHIFT;
    if (site->record.strength > region->shadow->span &&
        !(site->record.is_volatile && worker->grid->order.strict && region->block))
        action |= WIDE_FLAG;
    access->witness = &worker->witness;
    access->warp = order;
    access->issued = NULL;
    access->shadow = region->shadow;
    access->object = &region->object;
    access->object_offset = region->shadow_offset;
    access->size = site->size;
    access->record.time = order->block->time;
    access->record.author = site->record.author | order->block->id;
    access->record.action = action;
}

// Notes it for the footprint and the check of shared arrays.
void access_note(Worker *worker, const AccessSite *site, Place place, Region *region,
                 const Spread *spread);

void access_watch_read(Worker *worker, const AccessSite *site, Place place, Region *region,
                       const Spread *spread, const Knowledge *issued);

// The part of that which looks for races, within the launch and between streams.
void access_check_read(Worker *worker, const AccessSite *site, Place place, Region *region,
                       const Spread *spread, const Knowledge *issued);

// Stores defined values.
void access_store(Worker *worker, const AccessSite *site, Place place, Region *region,
                  const Spread *spread, const uint8_t *values, const Knowledge *issued);
