// Pieces that fit a parcel go the general way. Larger ones only ever hold defined bytes.
#include "cpu/bulk/range.h"

#include "cpu/memory/definedness.h"
#include "cpu/memory/fault.h"
#include "cpu/memory/strong.h"
#include "cpu/taint.h"
#include "cpu/warp.h"

void port_decode(Port *port, Decoder *decoder, Op *op, unsigned nth, PtxSpace space, bool writes)
{
    for (unsigned at = 0; at < PIECE_SIZES; at++)
        port->sites[at] = decode_site(decoder, op, nth, space, 1U << at, writes);
    port->offset = (int64_t)port->sites[0]->operand->value;
}

uint64_t port_address(const Port *port, const Worker *worker, unsigned lane)
{
    Request request;
    request_prepare(&request, worker, port->sites[0], port->offset);
    return request.addresses[lane];
}

void cargo_take(Cargo *cargo, uint32_t offset, const Parcel *parcel, unsigned lane, unsigned size)
{
    memcpy(cargo->values + offset, parcel->values + (size_t)lane * size, size);
    if (!(parcel->tainted & lane_bit(lane)))
        return;
    if (!cargo->is_tainted)
        memset(cargo->undefined, 0, cargo->size);
    cargo->is_tainted = true;
    memcpy(cargo->undefined + offset, parcel->undefined + (size_t)lane * size, size);
    cargo->taints[offset / CARGO_UNIT] = parcel->taints[lane];
}

bool mover_stop(Worker *worker, const Mover *mover, FindingKind kind, const char *message,
                const char *help)
{
    Finding *finding = failure_begin(worker, LAUNCH_ILLEGAL_INSTRUCTION, kind, "issued",
                                     mover->place, mover->lane);
    failure_submit(worker, finding, message, help);
    return false;
}

bool range_check(Worker *worker, const Port *port, const Mover *mover, uint64_t address,
                 uint64_t length, unsigned alignment)
{
    const AccessSite *site = port->sites[0];
    Target target = target_of(worker, site->space, address, mover->lane);
    if (target.frame)
        return mover_stop(worker, mover, FINDING_WILD_POINTER,
                          "a bulk copy is given an address in the thread's local memory",
                          "keep data in global or shared memory, and declare a tensor map "
                          "parameter as const __grid_constant__ so that it is not copied");
    bool fits = target_allows(&target, length, site->record.writes);
    if (fits && address % alignment == 0)
        return true;
    // It is the first piece that is misaligned, not the length.
    fault_bad_range(worker, site, mover->place, address, fits ? alignment : length, alignment,
                    mover->lane, 1);
    return false;
}

// Large pieces

typedef struct {
    uint8_t *values;
    bool is_done;
} Piece;

static bool is_all_zero(const uint8_t *bytes, size_t length)
{
    return !bytes[0] && memcmp(bytes, bytes + 1, length - 1) == 0;
}

static bool is_defined(const Region *region, const Spread *spread, unsigned size)
{
    if (region_is_defined(region, spread, size))
        return true;
    return region->undefined
               ? is_all_zero(region->undefined + spread->highest, size)
               : byte_set_has_all(region->defined, region->start + spread->highest, size);
}

static void move_piece(Worker *worker, const Request *request, Region *region, const Spread *spread,
                       void *argument)
{
    Piece *piece = argument;
    const AccessSite *site = request->site;
    if (site->record.writes) {
        uint8_t by_lane[WARP_SIZE * LINE_BYTES];
        memcpy(by_lane + (size_t)first_lane(spread->lanes) * site->size, piece->values, site->size);
        access_store(worker, site, request->place, region, spread, by_lane, request->issued);
        return;
    }
    piece->is_done = is_defined(region, spread, site->size);
    if (!piece->is_done)
        return;
    access_watch_read(worker, site, request->place, region, spread, request->issued);
    memcpy(piece->values, region->bytes + spread->highest, site->size);
}

// False if it has undefined bytes, and has to be moved in small pieces.
static bool move_large(Worker *worker, const Request *request, Cargo *cargo, uint32_t offset)
{
    Piece piece = {cargo->values + offset, true};
    if (request->site->record.writes && cargo->is_tainted &&
        !is_all_zero(cargo->undefined + offset, request->site->size))
        return false;
    access_visit(worker, request, (Visitor){move_piece}, &piece);
    return piece.is_done;
}

// Small pieces

static void reduce(Worker *worker, const Mover *mover, const Request *plain, Parcel *parcel)
{
    AccessSite site = *plain->site;
    Request request = *plain;
    request.site = &site;
    site.element_size = ptx_type(mover->reduction.type)->bits / 8;
    site.element_count = site.size / site.element_size;
    if (parcel->tainted)
        taint_report(worker, parcel->taints[mover->lane], USE_ATOMIC, mover->place, mover->lane);
    strong_reduce(worker, &request, mover->reduction.operation, mover->reduction.type,
                  parcel->values);
}

static void move_small(Worker *worker, const Mover *mover, const Request *request, Cargo *cargo,
                       uint32_t offset)
{
    size_t size = request->site->size, lane = mover->lane;
    Parcel parcel;
    if (!request->site->record.writes) {
        if (access_read(worker, request, &parcel))
            cargo_take(cargo, offset, &parcel, mover->lane, (unsigned)size);
        return;
    }
    memcpy(parcel.values + lane * size, cargo->values + offset, size);
    parcel.tainted = 0;
    if (cargo->is_tainted && !is_all_zero(cargo->undefined + offset, size)) {
        memcpy(parcel.undefined + lane * size, cargo->undefined + offset, size);
        parcel.taints[lane] = cargo->taints[offset / CARGO_UNIT];
        parcel.tainted = request->lanes;
    }
    if (mover->reduction.type)
        reduce(worker, mover, request, &parcel);
    else
        access_write(worker, request, &parcel);
}

bool range_move(Worker *worker, const Port *port, const Mover *mover, Range range, Cargo *cargo)
{
    const unsigned small = (unsigned)__builtin_ctz(CARGO_UNIT);
    bool reduces = mover->reduction.type && port->sites[0]->record.writes;
    Request request = {NULL, mover->place, lane_bit(mover->lane), mover->issued};
    for (uint32_t done = 0; done < range.length && !launch_has_failed(worker);
         done += request.site->size) {
        uint64_t address = request.addresses[mover->lane] = range.address + done;
        unsigned aligned = (unsigned)__builtin_ctzll(address | (reduces ? CARGO_UNIT : LINE_BYTES)),
                 fitting = 31 - (unsigned)__builtin_clz(range.length - done);
        request.site = port->sites[LESSER(aligned, fitting)];
        if (request.site->size > CARGO_UNIT) {
            if (move_large(worker, &request, cargo, range.offset + done))
                continue;
            request.site = port->sites[small];
        }
        move_small(worker, mover, &request, cargo, range.offset + done);
    }
    return !launch_has_failed(worker);
}
