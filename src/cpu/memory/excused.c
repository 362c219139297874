// What does not matter is never logged, since a record may come to stand in for others.
#include "cpu/memory/excused.h"

// As reads of their own, each as large as its alignment allows.
static void check_used_bytes(Worker *worker, const AccessSite *site, Place place, Region *region,
                             const Spread *spread)
{
    if (!site->unused_bytes) {
        access_check_read(worker, site, place, region, spread, NULL);
        return;
    }
    AccessSite piece = *site;
    for (uint64_t used = low_bits(site->size) & ~(uint64_t)site->unused_bytes; used;) {
        unsigned first = (unsigned)__builtin_ctzll(used), size = 1;
        while (first % (2 * size) == 0 && !(~used >> first & low_bits(2 * size)))
            size *= 2;
        Spread shifted = *spread;
        FOR_EACH_LANE(lane, spread->lanes)
            shifted.offsets[lane] += first;
        shifted.highest += first;
        piece.size = (uint8_t)size;
        access_check_read(worker, &piece, place, region, &shifted, NULL);
        used &= ~low_bits(first + size);
    }
}

static void defer(Worker *worker, const AccessSite *site, const Region *region,
                  const Spread *spread)
{
    uint64_t *addresses = slot_data(&worker->registers, site->deferred_addresses);
    FOR_EACH_LANE(lane, spread->lanes)
        addresses[lane] = region->address + spread->offsets[lane];
    *(LaneMask *)slot_data(&worker->registers, site->deferred_lanes) |= spread->lanes;
}

void excused_read(Worker *worker, const AccessSite *site, Place place, Region *region,
                  const Spread *spread)
{
    for (const AccessSite *part = site->deferred; part; part = part->deferred)
        defer(worker, part, region, spread);
    if (!site->is_exempt)
        check_used_bytes(worker, site, place, region, spread);
}

static void visit_deferred(Worker *worker, const Request *request, Region *region,
                           const Spread *spread, void *unused)
{
    (void)unused;
    check_used_bytes(worker, request->site, request->place, region, spread);
}

const Op *excused_check_deferred(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    const AccessSite *site = op->access;
    LaneMask *pending = slot_data(registers, site->deferred_lanes),
             lanes = *pending & registers->active & *(LaneMask *)slot_data(registers, op->slots[0]);
    if (!lanes)
        return op + 1;
    *pending &= ~lanes;
    Request request = {site, place_of_site(worker->frame, site), lanes};
    memcpy(request.addresses, slot_data(registers, site->deferred_addresses),
           sizeof request.addresses);
    access_visit(worker, &request, (Visitor){visit_deferred}, NULL);
    return op + 1;
}

static LaneMask lanes_not_zero(const Registers *registers, Slot slot, PtxType type)
{
    if (type == PTX_PRED)
        return *(LaneMask *)slot_data(registers, slot);
    const Operand operand = {slot, ptx_width(type)};
    uint64_t bits = low_bits(ptx_type(type)->bits);
    LaneMask lanes = 0;
    FOR_EACH_LANE(lane, registers->active)
        lanes |= operand_get(registers, &operand, lane) & bits ? lane_bit(lane) : 0;
    return lanes;
}

const Op *excused_apply_condition(Registers *registers, const Op *op)
{
    LaneMask before = *(LaneMask *)slot_data(registers, op->slots[1]);
    LaneMask holds = lanes_not_zero(registers, op->slots[2], op->slots[3]);
    copy_predicate(slot_data(registers, op->slots[0]), before & (op->slots[4] ? ~holds : holds),
                   registers->active);
    return op + 1;
}
