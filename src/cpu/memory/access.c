// Splits an access by the objects that it goes to, and passes each part to the checks.
#include "cpu/memory/access.h"

#include "cpu/memory/definedness.h"
#include "cpu/memory/excused.h"
#include "cpu/memory/fault.h"
#include "cpu/memory/local.h"
#include "cpu/memory/trail.h"
#include "cpu/warp.h"

void request_prepare(Request *restrict request, const Worker *worker, const AccessSite *site,
                     int64_t offset)
{
    const void *base = slot_data(&worker->registers, site->address);
    request->site = site;
    request->place = place_of_site(worker->frame, site);
    request->lanes = worker->registers.active;
    request->issued = NULL;
    if (site->has_wide_address)
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            request->addresses[lane] = ((const uint64_t *)base)[lane] + (uint64_t)offset;
    else
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            request->addresses[lane] =
                (uint32_t)(((const uint32_t *)base)[lane] + (uint32_t)offset);
}

// Those of `lanes` that the region has room for.
static LaneMask lanes_within(const Region *region, const Request *request, LaneMask lanes,
                             Spread *spread)
{
    unsigned size = request->site->size;
    if (region_spread(region, spread, request->addresses, true, 0, lanes, size))
        return lanes;
    LaneMask within = 0;
    FOR_EACH_LANE(lane, lanes) {
        uint64_t address = request->addresses[lane];
        within |=
            address - region->address < region->span && address % size == 0 ? lane_bit(lane) : 0;
    }
    region_spread(region, spread, request->addresses, true, 0, within, size);
    return within;
}

// Another thread may free a heap block, and another block of the cluster may end, at any time.
static bool may_vanish(const Worker *worker, const Region *region)
{
    if (region->object.kind == OBJECT_ALLOCATION)
        return region->object.allocation->kind == ALLOCATION_HEAP;
    return region->object.kind == OBJECT_SHARED && region->block != worker->block;
}

bool access_visit(Worker *worker, const Request *request, Visitor visitor, void *argument)
{
    const AccessSite *site = request->site;
    Region *region = &worker->regions[site->region];
    for (LaneMask lanes = request->lanes; lanes;) {
        unsigned lane = first_lane(lanes);
        uint64_t address = request->addresses[lane];
        if (address - region->address >= region->span || address % site->size) {
            Target target = target_of(worker, site->space, address, lane);
            if (!target_allows(&target, site->size, site->record.writes) || address % site->size) {
                lanes &= ~fault_bad_access(worker, request, lanes);
                if (launch_has_failed(worker))
                    return false;
                continue;
            }
            if (target.frame) {
                if (visitor.visit_local)
                    visitor.visit_local(worker, request, target.frame,
                                        (uint32_t)biased_offset((uint32_t)address), lane, argument);
                lanes &= ~lane_bit(lane);
                continue;
            }
            region_fill(worker, region, site, request->place, &target, address);
        }
        Spread spread;
        lanes &= ~lanes_within(region, request, lanes, &spread);
        if (visitor.visit)
            visitor.visit(worker, request, region, &spread, argument);
        if (!site->region || may_vanish(worker, region))
            region_clear(worker, region);
    }
    return true;
}

// Telling the checks

static void note_footprint(Region *region, const Spread *spread, unsigned size)
{
    spread_add_to_set(spread, size, region->start, region->touched);
    region->first_touched = LESSER(region->first_touched, region->start + spread_lowest(spread));
    region->end_touched = GREATER(region->end_touched, region->start + spread->highest + size);
}

static void note_views(Worker *worker, const AccessSite *site, Place place, const Region *region,
                       const Spread *spread)
{
    if (!region->block || !region->block->aliasing || !region->object.variable->is_dynamic)
        return;
    FOR_EACH_LANE(lane, spread->lanes) {
        ViewAccess access = {trail_view(worker, site, region->object.variable, lane), place,
                             thread_of(worker->warp, lane), spread->offsets[lane], site->size};
        if (!site->record.writes || site->signal.is_atomic)
            aliasing_read(region->block->aliasing, &access);
        if (site->record.writes)
            aliasing_write(region->block->aliasing, &access);
    }
}

void access_note(Worker *worker, const AccessSite *site, Place place, Region *region,
                 const Spread *spread)
{
    if (region->touched)
        note_footprint(region, spread, site->size);
    note_views(worker, site, place, region, spread);
}

ALWAYS_INLINE bool is_journaled(const Region *region, const Access *access, const Runs *runs)
{
    if (!region->block)
        return false;
    Journal *journal = &region->block->journal;
    journal_note(journal, runs);
    return journal->is_open && journal_add(journal, access, runs->spread);
}

void access_check_read(Worker *worker, const AccessSite *site, Place place, Region *region,
                       const Spread *spread, const Knowledge *issued)
{
    if (region->touched)
        note_footprint(region, spread, site->size);
    if (!region->shadow)
        return;
    Access access;
    access_describe(&access, worker, site, place, region);
    access.issued = issued;
    Runs runs = runs_of(spread, site->size);
    if (is_journaled(region, &access, &runs))
        return;
    uint64_t start = region->shadow_offset + region->start;
    for (Run run; runs_next(&runs, &run);) {
        run.offset += start;
        race_log(&access, run);
    }
}

void access_watch_read(Worker *worker, const AccessSite *site, Place place, Region *region,
                       const Spread *spread, const Knowledge *issued)
{
    if (region->is_noted)
        note_views(worker, site, place, region, spread);
    if (!site->is_exempt && !site->unused_bytes)
        access_check_read(worker, site, place, region, spread, issued);
    else if (region->shadow || region->touched)
        excused_read(worker, site, place, region, spread);
}

// Moving data

// The race check makes the store itself. False if it is left to the caller.
ALWAYS_INLINE bool store_checked(Worker *worker, const AccessSite *site, Place place,
                                 const Region *region, const Spread *spread, const uint8_t *values,
                                 const Knowledge *issued)
{
    Access access;
    access_describe(&access, worker, site, place, region);
    access.issued = issued;
    Runs runs = runs_of(spread, site->size);
    if (is_journaled(region, &access, &runs))
        return false;
    uint64_t start = region->shadow_offset + region->start;
    for (Run run; runs_next(&runs, &run);) {
        run.offset += start;
        race_write(&access, run, values, region->bytes - start);
    }
    return true;
}

void access_store(Worker *worker, const AccessSite *site, Place place, Region *region,
                  const Spread *spread, const uint8_t *values, const Knowledge *issued)
{
    unsigned size = site->size;
    if (!region_is_defined(region, spread, size))
        definedness_mark(region, spread, size);
    worker_count_change(worker, !region->block);
    if (region->is_noted)
        access_note(worker, site, place, region, spread);
    if (!region->shadow || !store_checked(worker, site, place, region, spread, values, issued))
        spread_write(spread, size, values, region->bytes);
}

static void read_region(Worker *worker, const Request *request, Region *region,
                        const Spread *spread, void *argument)
{
    Parcel *parcel = argument;
    unsigned size = request->site->size;
    if (access_is_watched(region, worker->block->phase.reads))
        access_watch_read(worker, request->site, request->place, region, spread, request->issued);
    spread_read(spread, size, region->bytes, parcel->values);
    if (!definedness_holds(region, spread, size))
        definedness_read(worker, request, region, spread, parcel);
}

static void write_region(Worker *worker, const Request *request, Region *region,
                         const Spread *spread, void *argument)
{
    const Parcel *parcel = argument;
    access_store(worker, request->site, request->place, region, spread, parcel->values,
                 request->issued);
    if (parcel->tainted & spread->lanes)
        definedness_write(worker, request, region, spread, parcel);
}

bool access_read(Worker *worker, const Request *request, Parcel *parcel)
{
    parcel->tainted = 0;
    if (worker->grid->keeps_going)
        memset(parcel->values, 0, sizeof parcel->values);
    return access_visit(worker, request, (Visitor){read_region, local_read_lane}, parcel);
}

bool access_write(Worker *worker, const Request *request, const Parcel *parcel)
{
    return access_visit(worker, request, (Visitor){write_region, local_write_lane}, (void *)parcel);
}
