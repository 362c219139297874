// An address is judged by where its pointer came from before it is judged by its own value.
#include "cpu/memory/fault.h"

#include <inttypes.h>

#include "check/describe.h"
#include "cpu/memory/trail.h"
#include "cpu/warp.h"
#include "report/channel.h"

enum { NULL_REACH = 1 << 20 };

static void blame_pool(BadAccess *bad)
{
    uint64_t base = bad->chain.count ? bad->chain.links[0].value : bad->address;
    bad->badness = BAD_UNASSIGNED;
    if (!pools_blame(bad->object.allocation, bad->address, base, &bad->piece))
        return;
    bad->object = (Object){OBJECT_PIECE, bad->piece.size, .piece = &bad->piece};
    bad->offset = (int64_t)(bad->address - bad->piece.address);
    bad->badness = bad->piece.is_freed ? BAD_FREED : BAD_BOUNDS;
}

static void blame_object(BadAccess *bad, const Target *target, unsigned alignment, bool writes)
{
    bad->object = target->object;
    bad->offset = target->offset;
    if (target->object.kind == OBJECT_ALLOCATION && target->object.allocation->is_freed)
        bad->badness = BAD_FREED;
    else if (target->has_pools && (uint64_t)target->offset < target->object.size &&
             !target_allows(target, bad->size, false))
        blame_pool(bad);
    else if (!target_allows(target, bad->size, false))
        bad->badness = BAD_BOUNDS;
    else if (target_allows(target, bad->size, writes) && bad->address % alignment)
        bad->badness = BAD_ALIGNMENT;
    else
        bad->badness = target->frame ? BAD_LOCAL : BAD_READ_ONLY;
}

// An address so far off that it has left its object's territory still belongs to that object.
static bool find_distant_object(const Worker *worker, const BadAccess *bad, unsigned lane,
                                Target *target)
{
    if (!bad->chain.count || is_lower_half(bad->address, bad->chain.links[0].value))
        return false;
    const Link *link = &bad->chain.links[0];
    uint64_t base = link->value;
    PtxSpace space = bad->space;
    if (link->kind == LINK_VARIABLE && link->variable->space == PTX_SPACE_SHARED) {
        const SharedArray *array = worker->grid->arrays;
        while (array < worker->grid->arrays + MOST_SHARED_ARRAYS &&
               array->variable != link->variable)
            array++;
        base = shared_address((unsigned)(array - worker->grid->arrays), array->offset);
        base += space == PTX_SPACE_GENERIC ? worker->block->cluster->shared_window +
                                                 (worker->block->rank << SHARED_RANK_SHIFT)
                                           : 0;
    } else if (link->kind == LINK_VARIABLE && link->variable->space == PTX_SPACE_LOCAL &&
               link->variable->owner == worker->frame->code->function) {
        base = local_address(worker->frame->serial, worker->frame->code->addressed_start);
        base += space == PTX_SPACE_GENERIC ? local_window_of(worker, worker->warp, lane) : 0;
    }
    Target home = target_of(worker, space, base, lane);
    if (home.kind != TARGET_OBJECT)
        return false;
    uint64_t distance = bad->address - base;
    home.offset += bad->address >> 32 || base >> 32 ? (int64_t)distance : (int32_t)distance;
    *target = home;
    return true;
}

static bool was_spoiled(const Worker *worker, const Chain *chain, unsigned lane)
{
    // Several steps may make one cut, as a pair of shifts does.
    for (const Link *link = chain->links;
         link < chain->links + chain->count && link->kind == LINK_CHANGE; link++)
        if (target_of(worker, PTX_SPACE_GENERIC, link->before, lane).kind == TARGET_OBJECT)
            return true;
    return false;
}

// What the address would be to an access in another state space, or NULL.
static const char *other_meaning(const Worker *worker, const BadAccess *bad, unsigned lane)
{
    static const char *const pointers[] = {[OBJECT_ALLOCATION] = "a pointer to global memory",
                                           [OBJECT_SHARED] = "a generic pointer to shared memory",
                                           [OBJECT_LOCAL] = "a generic pointer to local memory",
                                           [OBJECT_ARGUMENTS] =
                                               "a pointer to the kernel's arguments"};
    Target generic = target_of(worker, PTX_SPACE_GENERIC, bad->address, lane);
    if (generic.kind == TARGET_OBJECT)
        return pointers[generic.object.kind];
    Target shared = target_of(worker, PTX_SPACE_SHARED, bad->address, lane);
    return target_allows(&shared, 1, false) ? "an offset in shared memory" : NULL;
}

static void blame_value(Worker *worker, BadAccess *bad, unsigned lane)
{
    uint64_t base = bad->chain.count ? bad->chain.links[0].value : bad->address;
    // A host pointer that was cut to fit a shared address is a host pointer still.
    for (const Link *link = bad->chain.links;
         link < bad->chain.links + bad->chain.count && link->kind == LINK_CHANGE; link++)
        base = link->before;
    HostRanges *ranges = &worker->witness.host;
    const char *host = allocation_near(base) ? NULL : describe_host_address_again(ranges, base);
    const char *meaning = other_meaning(worker, bad, lane);
    if (was_spoiled(worker, &bad->chain, lane)) {
        bad->badness = BAD_CHANGED;
    } else if (meaning) {
        bad->badness = BAD_SPACE;
        bad->real_space = meaning;
    } else if (host ||
               (!bad->chain.count && (host = describe_host_address_again(ranges, bad->address)))) {
        bad->badness = BAD_HOST;
        bad->real_space = host;
    } else {
        bad->badness =
            !base || (bad->address < NULL_REACH && !bad->chain.count) ? BAD_NULL : BAD_WILD;
    }
}

static void diagnose(Worker *worker, BadAccess *bad, unsigned lane, unsigned alignment, bool writes)
{
    Target target = target_of(worker, bad->space, bad->address, lane), home;
    bool is_inside = target.kind == TARGET_OBJECT && (uint64_t)target.offset < target.object.size;
    // mapa moves an address far from its array, on purpose.
    bool is_remote =
        worker->grid->cluster_size > 1 &&
        (target.kind == TARGET_FOREIGN_SHARED || (target.block && target.block != worker->block));
    if (!is_inside && !is_remote && find_distant_object(worker, bad, lane, &home))
        target = home;
    if (target.kind == TARGET_OBJECT)
        blame_object(bad, &target, alignment, writes);
    else if (target.kind == TARGET_NONE)
        blame_value(worker, bad, lane);
    else
        bad->badness = target.kind == TARGET_ENDED_FRAME     ? BAD_ENDED_FRAME
                       : target.kind == TARGET_FOREIGN_LOCAL ? BAD_FOREIGN_LOCAL
                                                             : BAD_FOREIGN_SHARED;
}

void fault_bad_range(Worker *worker, const AccessSite *site, Place place, uint64_t address,
                     uint64_t size, unsigned alignment, unsigned lane, unsigned count)
{
    bool is_running = place - site->instruction == worker->frame->path->first_place;
    BadAccess bad = {.place = place,
                     .thread = thread_of(worker->warp, lane),
                     .action = site->signal.is_atomic ? "atomic update"
                               : site->record.writes  ? "write"
                                                      : "read",
                     .space = site->space,
                     .address = address,
                     .size = size,
                     .lanes = count,
                     .heap_ran_out = worker->grid->heap_ran_out,
                     .chain =
                         trail_follow(worker, is_running ? site->operand : NULL, address, lane)};
    diagnose(worker, &bad, lane, alignment, site->record.writes);
    if (worker->grid->keeps_going ||
        worker_fail(worker, bad.badness == BAD_ALIGNMENT ? LAUNCH_MISALIGNED_ADDRESS
                                                         : LAUNCH_ILLEGAL_ADDRESS))
        bad_access_report(&worker->witness, &bad);
}

LaneMask fault_bad_access(Worker *worker, const Request *request, LaneMask lanes)
{
    const AccessSite *site = request->site;
    LaneMask bad = lane_bit(first_lane(lanes));
    FOR_EACH_LANE(lane, lanes) {
        Target target = target_of(worker, site->space, request->addresses[lane], lane);
        if (!target_allows(&target, site->size, site->record.writes) ||
            request->addresses[lane] % site->size)
            bad |= lane_bit(lane);
    }
    unsigned lane = first_lane(lanes);
    fault_bad_range(worker, site, request->place, request->addresses[lane], site->size, site->size,
                    lane, lane_count(bad));
    return bad;
}

static bool is_in_other_module(const PtxModule *module, uint64_t address)
{
    uint64_t index = layout_function_index(module->number, address);
    return layout_is_function_address(address) && index >> FUNCTION_INDEX_BITS;
}

void fault_bad_call(Worker *worker, const Op *op, const Operand *pointer, unsigned lane)
{
    uint64_t address = operand_get(&worker->registers, pointer, lane);
    const PtxFunction *kernel = worker->grid->launch->kernel;
    if (is_in_other_module(kernel->module, address)) {
        if (worker_fail(worker, LAUNCH_UNSUPPORTED))
            report_unsupported("`%s` calls a function pointer or a virtual function that another "
                               "module made, and the CPU engine runs one module at a time; put "
                               "both kernels in one file, or link their files with -rdc=true",
                               kernel->name);
        return;
    }
    const char *host = describe_host_address(address);
    Finding *finding = failure_begin(worker, LAUNCH_ILLEGAL_INSTRUCTION,
                                     host ? FINDING_HOST_POINTER : FINDING_WILD_POINTER, "called",
                                     place_of(worker->frame, op), lane);
    if (!finding)
        return;
    finding->message = finding_text(finding, "call through 0x%" PRIx64 ", which is %s", address,
                                    host ? "an address in the host program" : "no device function");
    finding->help = "take a function's address in device code, and construct objects with virtual "
                    "functions there: addresses that the host took mean nothing on the device";
    witness_submit(&worker->witness, finding);
}
