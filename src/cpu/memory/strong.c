// For each location, a strong access moves its value, passes on what was released through it, and
// is checked for races, all in one step as other workers see it.
#include "cpu/memory/strong.h"

#include "cpu/compute/compute.h"
#include "cpu/memory/definedness.h"
#include "cpu/memory/fault.h"
#include "cpu/memory/local.h"
#include "cpu/memory/parcel.h"
#include "cpu/stall.h"
#include "cpu/taint.h"

typedef struct {
    PtxModifier operation;
    PtxType type; // of an element
    const Operand *operand, *swap;
    bool adds_integers;
} Atomic;

// One instruction's execution.
typedef struct {
    const Atomic *atomic; // NULL for a load or store
    Parcel given, swap, old;
    uint64_t seen; // a hash of the addresses and values that were read
    Spin spin;
    // Of the region at hand.
    Access *access; // NULL if there is nothing to check
    bool is_global, is_host_visible, is_defined, synchronizes;
} Step;

// Computes one lane's new value. Both are `size` bytes.
static void combine(const AccessSite *site, const Step *step, unsigned lane, bool in_shared,
                    const uint8_t *old, uint8_t *result)
{
    const uint8_t *given = step->given.values + (size_t)lane * site->size;
    const uint8_t *swap = step->swap.values + (size_t)lane * site->size;
    PtxModifier operation = step->atomic ? step->atomic->operation : PTX_MOD_EXCH;
    if (operation == PTX_MOD_EXCH || operation == PTX_MOD_CAS) {
        bool is_swap = operation == PTX_MOD_CAS;
        copy_value(result,
                   !is_swap                              ? given
                   : memcmp(old, given, site->size) == 0 ? swap
                                                         : old,
                   site->size);
        return;
    }
    for (unsigned at = 0, size = site->element_size; at < site->size; at += size) {
        uint64_t value = compute_atomic(operation, step->atomic->type, in_shared,
                                        parcel_element(old + at, size, false),
                                        parcel_element(given + at, size, false), 0);
        copy_value(result + at, &value, LESSER(size, sizeof value));
    }
}

// The host's own atomics take no lock of ours, so memory is changed by a real compare-and-swap. On
// failure `expected` gets the value that is there.
static bool replace(uint8_t *memory, void *expected, const void *wanted, unsigned size)
{
    uint64_t value = 0;
    memcpy(&value, wanted, LESSER(size, sizeof value));
#define SWAP(Type)                                                                    \
    __atomic_compare_exchange_n((Type *)memory, (Type *)expected, (Type)value, false, \
                                __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)
    switch (size) {
    case 1:
        return SWAP(uint8_t);
    case 2:
        return SWAP(uint16_t);
    case 4:
        return SWAP(uint32_t);
    case 8:
        return SWAP(uint64_t);
    default:
        memcpy(memory, wanted, size);
        return true;
    }
#undef SWAP
}

// Nearly every atomic is on one number, in memory that the host cannot see.
ALWAYS_INLINE bool update_number(Step *step, bool in_shared, uint8_t *memory, size_t lane,
                                 unsigned size)
{
    const Atomic *atomic = step->atomic;
    uint64_t old = parcel_element(memory, size, false);
    uint64_t given = parcel_element(step->given.values + lane * size, size, false);
    uint64_t swap = atomic->swap ? parcel_element(step->swap.values + lane * size, size, false) : 0;
    uint64_t result = atomic->adds_integers ? old + given
                                            : compute_atomic(atomic->operation, atomic->type,
                                                             in_shared, old, given, swap);
    result &= low_bits(8 * size);
    memcpy(step->old.values + lane * size, &old, size);
    if (result != old)
        memcpy(memory, &result, size);
    return result != old;
}

// Returns whether the value changed.
static bool update(const AccessSite *site, Step *step, const Region *region, uint8_t *memory,
                   unsigned lane)
{
    unsigned size = site->size;
    if (step->atomic && !step->is_host_visible && site->element_count == 1 &&
        size >= sizeof(uint32_t))
        return size == sizeof(uint32_t)
                   ? update_number(step, region->block, memory, lane, sizeof(uint32_t))
                   : update_number(step, region->block, memory, lane, sizeof(uint64_t));
    uint8_t *old = step->old.values + (size_t)lane * size, result[LARGEST_ACCESS];
    copy_value(old, memory, size);
    do {
        combine(site, step, lane, region->block, old, result);
        if (memcmp(old, result, size) == 0)
            return false;
    } while (step->is_host_visible && !replace(memory, old, result, size));
    if (!step->is_host_visible)
        copy_value(memory, result, size);
    return true;
}

static void synchronize(Worker *worker, const AccessSite *site, const Region *region,
                        uint32_t offset, LaneMask lanes, bool is_write)
{
    for (unsigned at = 0; at < site->size; at += site->element_size) {
        uint64_t location = region->block ? (uint64_t)region->block->rank << 32 |
                                                (region->shadow_offset + offset + at)
                                          : region->address + offset + at;
        Releases *releases = region->block ? &region->block->cluster->releases
                                           : order_global_releases(&worker->grid->order, location);
        if (is_write)
            order_write(worker->warp->order, first_lane(lanes), releases, location, site->signal);
        else
            order_read(worker->warp->order, lanes, releases, location, site->signal);
    }
}

// Where the race check holds no lock on a line of global memory, one of these stands in.
static SpinLock *lock_for(uint64_t address)
{
    static struct {
        _Alignas(64) SpinLock lock;
    } locks[256];
    return &locks[scramble(address / LINE_BYTES) % COUNT_OF(locks)].lock;
}

static void report_undefined_target(Worker *worker, const Request *request, Step *step,
                                    Region *region, unsigned lane, uint32_t offset)
{
    Spread spread = {.lanes = lane_bit(lane), .highest = offset};
    spread.offsets[lane] = offset;
    if (!worker->grid->checks_init || definedness_inspect(region, &spread, request->site->size))
        return;
    definedness_read(worker, request, region, &spread, &step->old);
    if (!step->atomic || step->atomic->operation == PTX_MOD_EXCH ||
        !(step->old.tainted & lane_bit(lane)))
        return;
    step->old.tainted &= ~lane_bit(lane);
    taint_report(worker, step->old.taints[lane], USE_ATOMIC, request->place, lane);
}

static bool move_values(Worker *worker, const Request *request, Step *step, Region *region, Run run)
{
    const AccessSite *site = request->site;
    bool has_changed = false;
    uint32_t offset = (uint32_t)run.offset;
    FOR_EACH_LANE(lane, run.lanes) {
        if (!step->is_defined && (step->atomic || !site->record.writes))
            report_undefined_target(worker, request, step, region, lane, offset);
        if (site->record.writes)
            has_changed |= update(site, step, region, region->bytes + offset, lane);
        else
            copy_value(step->old.values + (size_t)lane * site->size, region->bytes + offset,
                       site->size);
        if (!step->is_defined && site->record.writes)
            definedness_mark_one(region, offset, site->size);
        offset += run.stride;
    }
    return has_changed;
}

// The run lies in one line. If the kernel synchronizes it has one address, and one lane if it
// writes.
static void access_line(Worker *worker, const Request *request, Step *step, Region *region, Run run)
{
    const AccessSite *site = request->site;
    Run logged = {region->shadow_offset + region->start + run.offset, run.lanes, run.stride};
    Access *access = step->access;
    HeldLine held = {0};
    if (access)
        held = race_lock(region->shadow, logged.offset);
    else if (step->is_global)
        spin_lock(lock_for(region->address + run.offset));

    bool has_changed = move_values(worker, request, step, region, run);
    if (step->is_host_visible) // the host takes no lock of ours, and Arm would let later loads pass
        atomic_thread_fence(memory_order_acquire);
    if (step->synchronizes)
        synchronize(worker, site, region, (uint32_t)run.offset, run.lanes, false);
    if (access) {
        access->record.time = worker->block->order.time;
        race_check_held(access, &held, logged, &(Stored){.keeps_value = !has_changed});
    }
    if (step->synchronizes && site->record.writes)
        synchronize(worker, site, region, (uint32_t)run.offset, run.lanes, true);

    if (access)
        race_unlock(region->shadow, held);
    else if (step->is_global)
        spin_unlock(lock_for(region->address + run.offset));
    if (has_changed)
        worker_count_change(worker, step->is_global);
}

static void access_each_lane(Worker *worker, const Request *request, Step *step, Region *region,
                             const Spread *spread, LaneMask lanes)
{
    FOR_EACH_LANE(lane, lanes)
        access_line(worker, request, step, region, (Run){spread->offsets[lane], lane_bit(lane), 0});
}

static void access_runs(Worker *worker, const Request *request, Step *step, Region *region,
                        const Spread *spread)
{
    bool writes = request->site->record.writes;
    uint64_t skew = region->shadow ? region->shadow_offset + region->start : region->address;
    FOR_EACH_RUN(run, spread, request->site->size) {
        // Stores to one address are judged against each other, and releases are kept by address.
        if ((writes && !run.stride && !step->atomic) ||
            (step->synchronizes && (writes || run.stride))) {
            access_each_lane(worker, request, step, region, spread, run.lanes);
            continue;
        }
        for (run.offset += skew; run.lanes;) {
            Run part = run_take_line(&run);
            part.offset -= skew;
            access_line(worker, request, step, region, part);
        }
    }
}

static void note_seen(Step *step, const Region *region, const Spread *spread, unsigned size)
{
    FOR_EACH_LANE(lane, spread->lanes)
        step->seen = hash_bytes(step->old.values + (size_t)lane * size, size,
                                step->seen + region->address + spread->offsets[lane]);
    unsigned lane = first_lane(spread->lanes);
    step->spin = (Spin){
        .object = region->object,
        .offset = region->start + spread->offsets[lane],
        .value = parcel_element(step->old.values + (size_t)lane * size, LESSER(size, 8), false)};
}

static void visit_region(Worker *worker, const Request *request, Region *region,
                         const Spread *spread, void *argument)
{
    Step *step = argument;
    const AccessSite *site = request->site;
    const Phase *phase = &worker->block->phase;
    step->is_global = !region->block;
    step->is_host_visible = region_is_host_visible(region);
    // Not every wait shows as a vain poll: one that scans several flags always sees another.
    worker->has_read_host |= step->is_host_visible && site->signal.is_heeded;
    uint32_t phase_bits = step->atomic          ? phase->atomics
                          : site->record.writes ? UINT32_MAX
                                                : phase->reads;
    Access access;
    step->access = region->shadow && access_is_watched(region, phase_bits) ? &access : NULL;
    if (step->access)
        access_describe(&access, worker, site, request->place, region);
    if (step->access && region->block && region->block->journal.is_open)
        journal_close(&region->block->journal, &access);
    access.issued = request->issued;
    if (region->is_noted)
        access_note(worker, site, request->place, region, spread);
    step->synchronizes = worker->grid->program->synchronizes && worker->grid->checks_races;
    step->is_defined = region_is_defined(region, spread, site->size) ||
                       (region->block && definedness_inspect(region, spread, site->size));
    if (worker->grid->seed && site->record.writes) { // it changes which lane gets there first
        LaneMask later = (LaneMask)low_bits(worker_random(worker) % WARP_SIZE);
        access_each_lane(worker, request, step, region, spread, spread->lanes & ~later);
        access_each_lane(worker, request, step, region, spread, spread->lanes & later);
    } else {
        access_runs(worker, request, step, region, spread);
    }
    step->access = NULL;
    if (site->record.writes && (step->given.tainted & spread->lanes))
        definedness_write(worker, request, region, spread, &step->given);
    if (site->is_poll)
        note_seen(step, region, spread, site->size);
}

static void visit_local(Worker *worker, const Request *request, Frame *frame, uint32_t offset,
                        unsigned lane, void *argument)
{
    Step *step = argument;
    const AccessSite *site = request->site;
    step->seen += worker->time++;
    if (step->atomic) // PTX ISA 9.7.13.5 allows only global and shared memory
        fault_bad_range(worker, site, request->place, request->addresses[lane], site->size,
                        site->size, lane, 1);
    else if (site->record.writes)
        local_write_lane(worker, request, frame, offset, lane, &step->given);
    else
        local_read_lane(worker, request, frame, offset, lane, &step->old);
}

// A compare-and-swap may only be moving undefined bits, as a copy does.
static void report_undefined_operand(Worker *worker, const Request *request, const Parcel *operand,
                                     bool is_of_swap)
{
    FOR_EACH_LANE(lane, operand->tainted)
        if (!is_of_swap || operand->taints[lane].is_computed)
            taint_report(worker, operand->taints[lane], USE_ATOMIC, request->place, lane);
}

static void take_operands(Worker *worker, const Request *request, Step *step)
{
    Elements elements = elements_of(request->site);
    const Atomic *atomic = step->atomic;
    if (atomic && atomic->swap) {
        elements.operands = atomic->swap;
        parcel_pack(worker, &step->swap, elements);
    }
    elements.operands = atomic ? atomic->operand : request->site->data;
    parcel_pack(worker, &step->given, elements);
    if (!atomic || atomic->operation == PTX_MOD_EXCH)
        return;
    report_undefined_operand(worker, request, &step->given, atomic->swap);
    if (atomic->swap)
        report_undefined_operand(worker, request, &step->swap, true);
    step->given.tainted = 0;
}

static void note_poll(Worker *worker, const Op *op, const Step *step, Place place)
{
    if (worker->grid->program->has_strong_writes)
        order_note_poll(worker->warp->order, worker->registers.active, place);
    Spin *spin = stall_note_poll(worker, op, step->seen);
    if (!spin)
        return;
    *spin = step->spin;
    spin->place = place;
    worker->spun_on_global |= step->is_global;
}

const Op *strong_access(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    const AccessSite *site = op->access;
    Request request;
    request_prepare(&request, worker, site, op->offset);
    Step step;
    step.atomic = op->detail->extra;
    step.seen = 0;
    step.given.tainted = step.old.tainted = 0;
    step.spin.object.size = 0;
    if (worker->grid->keeps_going)
        memset(step.old.values, 0, sizeof step.old.values);
    if (site->record.writes)
        take_operands(worker, &request, &step);
    if (!access_visit(worker, &request, (Visitor){visit_region, visit_local}, &step))
        return op;
    if (site->data->source->is_written) {
        taint_clear_results(worker, op);
        parcel_unpack(worker, &step.old, elements_of(site));
    }
    if (site->is_poll && step.spin.object.size)
        note_poll(worker, op, &step, request.place);
    return op + 1;
}

bool strong_reduce(Worker *worker, const Request *request, PtxModifier operation, PtxType type,
                   const uint8_t *values)
{
    Step step;
    step.atomic = &(Atomic){operation, type};
    step.given.tainted = step.old.tainted = 0;
    memcpy(step.given.values, values, (size_t)WARP_SIZE * request->site->size);
    return access_visit(worker, request, (Visitor){visit_region}, &step);
}

// Counting in shared memory, where nothing else touches the counters, is the commonest atomic by
// far.
static const Op *add_words(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    const AccessSite *site = op->access;
    const Atomic *atomic = op->detail->extra;
    Region *region = &worker->regions[site->region];
    Spread spread;
    if (!region->block || access_is_watched(region, worker->block->phase.atomics) ||
        worker->frame->tainted_slots || worker->grid->seed ||
        !region_spread(region, &spread, slot_data(registers, site->address), site->has_wide_address,
                       op->offset, registers->active, sizeof(uint32_t)) ||
        !definedness_holds(region, &spread, sizeof(uint32_t)))
        return strong_access(registers, op);
    const uint32_t *amounts = slot_data(registers, atomic->operand->slot);
    uint32_t *olds = slot_data(registers, site->data->slot), unheeded[WARP_SIZE];
    olds = site->signal.is_heeded ? olds : unheeded;
    uint8_t *bytes = region->bytes;
    FOR_EACH_LANE(lane, spread.lanes) {
        uint32_t *counter = (uint32_t *)(bytes + spread.offsets[lane]), old = *counter;
        *counter = old + amounts[lane];
        olds[lane] = old;
    }
    worker_count_change(worker, false);
    return op + 1;
}

Handler *strong_choose_atomic(const Program *program, Arena *arena, OpDetail *detail,
                              const AccessSite *site)
{
    const PtxInstruction *instruction = detail->instruction;
    bool is_atom = instruction->opcode == PTX_ATOM;
    const Operand *operand = detail->operands + 1 + (is_atom ? site->element_count : 0);
    Atomic atomic = {PTX_MOD_EXCH, instruction->types[0], operand};
    if (is_atom && ptx_has(instruction, PTX_MOD_CAS)) {
        atomic.operation = PTX_MOD_CAS;
        atomic.swap = operand + site->element_count;
    } else if (!compute_find_reduction(instruction, &atomic.operation) &&
               !ptx_has(instruction, PTX_MOD_EXCH)) {
        return NULL;
    }
    atomic.adds_integers =
        atomic.operation == PTX_MOD_ADD && ptx_type(atomic.type)->class != PTX_FLOAT;
    detail->extra = arena_copy(arena, &atomic, sizeof atomic);
    bool counts = atomic.adds_integers && site->size == sizeof(uint32_t);
    // A wait would add zero, from a constant.
    bool may_wait =
        site->is_poll && operand->source->kind == PTX_OPERAND_IMMEDIATE && !operand->source->value;
    return counts && !may_wait && !program->synchronizes ? add_words : strong_access;
}
