// The mbarrier instructions (PTX ISA 9.7.13.15).
#include "cpu/sync/mbarrier.h"

#include "cpu/stall.h"
#include "cpu/sync/async.h"
#include "cpu/warp.h"

struct Mbarrier {
    bool is_valid;
    uint32_t phase;
    int64_t expected, pending, bytes;
    Clock *arriving, *arrived; // so far, and when a phase last completed
    Object object;
    uint64_t offset;
};

void mbarrier_release_all(Block *block)
{
    FOR_EACH_ENTRY(entry, &block->mbarriers) {
        Mbarrier *mbarrier = entry->value;
        clock_release(mbarrier->arriving, 1);
        clock_release(mbarrier->arrived, 1);
        free(mbarrier);
    }
    map_release(&block->mbarriers);
}

static void misuse(Worker *worker, const AccessSite *site, unsigned lane, const char *message,
                   const char *help)
{
    Finding *finding = failure_begin(worker, LAUNCH_ILLEGAL_INSTRUCTION, FINDING_UNINITIALIZED,
                                     "used", place_of_site(worker->frame, site), lane);
    failure_submit(worker, finding, message, help);
}

// Every use is a strong read of the object's bytes, and mbarrier.init a plain write, so that the
// race check sees a use that is not ordered after the initialization.
static Mbarrier *access_object(Worker *worker, const AccessSite *site, uint64_t address,
                               unsigned lane)
{
    Request request = {site, place_of_site(worker->frame, site), lane_bit(lane)};
    request.addresses[lane] = address;
    Parcel parcel;
    parcel.tainted = 0;
    memset(parcel.values + lane * sizeof(uint64_t), 0, sizeof(uint64_t));
    if (!(site->record.writes ? access_write(worker, &request, &parcel)
                              : access_read(worker, &request, &parcel)))
        return NULL;
    Target target = target_of(worker, site->space, address, lane);
    if (!target.block) {
        misuse(worker, site, lane, "an mbarrier is used outside shared memory",
               "declare the barrier in shared memory");
        return NULL;
    }
    uint64_t key = (uint64_t)biased_offset((uint32_t)address);
    Mbarrier *mbarrier = map_get(&target.block->mbarriers, key);
    if (!mbarrier) {
        mbarrier = NEW(Mbarrier);
        mbarrier->object = target.object;
        mbarrier->offset = (uint64_t)target.offset;
        map_put(&target.block->mbarriers, key, mbarrier);
    }
    return mbarrier;
}

Mbarrier *mbarrier_find(Worker *worker, const AccessSite *site, uint64_t address, unsigned lane)
{
    Mbarrier *mbarrier = access_object(worker, site, address, lane);
    if (!mbarrier || mbarrier->is_valid)
        return mbarrier;
    misuse(worker, site, lane, "an mbarrier is used before it is initialized",
           "have one thread initialize it, then pass a block barrier before any thread uses it, or "
           "a cluster barrier if other blocks do");
    return NULL;
}

static void advance_if_complete(Worker *worker, Mbarrier *mbarrier)
{
    worker_count_change(worker, false);
    if (mbarrier->pending || mbarrier->bytes)
        return;
    mbarrier->phase++;
    mbarrier->pending = mbarrier->expected;
    clock_add(&mbarrier->arrived, mbarrier->arriving);
}

static void publish(Worker *worker, Mbarrier *mbarrier, LaneMask lanes, bool is_relaxed)
{
    WarpOrder *order = worker->warp->order;
    if (worker->grid->checks_races)
        clock_absorb(&mbarrier->arriving, is_relaxed ? order_fenced(order, lanes, SCOPE_BLOCK)
                                                     : order_snapshot(order, lanes));
}

void mbarrier_complete_bytes(Worker *worker, Mbarrier *mbarrier, LaneMask lanes, uint32_t bytes)
{
    publish(worker, mbarrier, lanes, false);
    mbarrier->bytes -= bytes;
    advance_if_complete(worker, mbarrier);
}

// What an instruction does to one mbarrier, for the lanes that name it.
typedef void Operation(Worker *worker, const Op *op, Mbarrier *mbarrier, LaneMask lanes);

static uint64_t operand_or(const Worker *worker, const Op *op, unsigned at, unsigned lane,
                           uint64_t fallback)
{
    return at < op->detail->operand_count
               ? operand_get(&worker->registers, &op->detail->operands[at], lane)
               : fallback;
}

static void initialize(Worker *worker, const Op *op, Mbarrier *mbarrier, LaneMask lanes)
{
    mbarrier->is_valid = true;
    mbarrier->phase = 0;
    mbarrier->bytes = 0;
    mbarrier->expected = mbarrier->pending =
        (int64_t)operand_or(worker, op, 1, first_lane(lanes), 0);
}

static void invalidate(Worker *worker, const Op *op, Mbarrier *mbarrier, LaneMask lanes)
{
    (void)op, (void)lanes;
    async_complete_signals(worker, mbarrier);
    mbarrier->is_valid = false;
}

static void count_bytes(Worker *worker, const Op *op, Mbarrier *mbarrier, LaneMask lanes)
{
    int64_t sign = op->detail->instruction->opcode == PTX_MBARRIER_EXPECT_TX ? 1 : -1;
    FOR_EACH_LANE(lane, lanes)
        mbarrier->bytes += sign * (int64_t)operand_or(worker, op, 1, lane, 0);
    advance_if_complete(worker, mbarrier);
}

// The state that an arrival returns is the phase, above the count of arrivals that were pending.
static void arrive(Worker *worker, const Op *op, Mbarrier *mbarrier, LaneMask lanes)
{
    const PtxInstruction *instruction = op->detail->instruction;
    bool expects_bytes = ptx_has(instruction, PTX_MOD_EXPECT_TX);
    publish(worker, mbarrier, lanes, ptx_has(instruction, PTX_MOD_RELAXED));
    FOR_EACH_LANE(lane, lanes) {
        int64_t amount = (int64_t)operand_or(worker, op, 2, lane, 1),
                count = expects_bytes ? 1 : amount;
        operand_set(&worker->registers, &op->detail->operands[0], lane,
                    (uint64_t)mbarrier->phase << 32 | (uint32_t)mbarrier->pending);
        mbarrier->bytes += expects_bytes ? amount : 0;
        mbarrier->expected -= instruction->opcode == PTX_MBARRIER_ARRIVE_DROP ? count : 0;
        mbarrier->pending -= count;
        advance_if_complete(worker, mbarrier);
    }
}

static void complete_arrival(Worker *worker, Async *operation, LaneMask lanes)
{
    Mbarrier *mbarrier = (Mbarrier *)operation->mbarrier;
    async_complete_earlier(worker, ASYNC_COPIES, lanes, operation);
    publish(worker, mbarrier, lanes, false);
    for (unsigned count = lane_count(lanes); count; count--) {
        mbarrier->pending--;
        advance_if_complete(worker, mbarrier);
    }
}

static void arrive_after_copies(Worker *worker, const Op *op, Mbarrier *mbarrier, LaneMask lanes)
{
    if (!ptx_has(op->detail->instruction, PTX_MOD_NOINC))
        mbarrier->pending += lane_count(lanes);
    Async *operation = NEW(Async);
    *operation =
        (Async){.kind = ASYNC_UNGROUPED, .mbarrier = mbarrier, .complete = complete_arrival};
    async_issue(worker, operation);
    operation->lanes = lanes;
}

static LaneMask lanes_past(const Worker *worker, const Op *op, const Mbarrier *mbarrier,
                           LaneMask lanes)
{
    bool by_parity = ptx_has(op->detail->instruction, PTX_MOD_PARITY);
    LaneMask past = 0;
    FOR_EACH_LANE(lane, lanes) {
        uint64_t awaited = operand_or(worker, op, 2, lane, 0) >> (by_parity ? 0 : 32);
        past |= (LaneMask)(by_parity ? (awaited ^ mbarrier->phase) & 1 : awaited != mbarrier->phase)
                << lane;
    }
    return past;
}

static void test(Worker *worker, const Op *op, Mbarrier *mbarrier, LaneMask lanes)
{
    if (lanes_past(worker, op, mbarrier, lanes) != lanes)
        async_complete_signals(worker, mbarrier);
    LaneMask past = lanes_past(worker, op, mbarrier, lanes);
    copy_predicate(slot_data(&worker->registers, op->slots[0]), past, lanes);
    if (past && ptx_has(op->detail->instruction, PTX_MOD_RELAXED) && worker->grid->order.strict)
        order_observe(worker->warp->order, past, SCOPE_BLOCK, mbarrier->arrived);
    else
        order_learn(worker->warp->order, past, mbarrier->arrived);
    if (past == lanes)
        return;
    strand_spins(worker, op);
    Spin *spin = stall_note_poll(worker, op, (uintptr_t)mbarrier);
    if (spin)
        *spin = (Spin){spin->place, mbarrier->object, mbarrier->offset, (uint64_t)mbarrier->pending,
                       true,        mbarrier->bytes};
}

static const Op *run_operation(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    Operation *const *operation = op->detail->extra;
    Request request;
    request_prepare(&request, worker, op->access, op->offset);
    while (request.lanes) {
        unsigned first = first_lane(request.lanes);
        LaneMask lanes = 0;
        FOR_EACH_LANE(lane, request.lanes)
            lanes |= request.addresses[lane] == request.addresses[first] ? lane_bit(lane) : 0;
        request.lanes &= ~lanes;
        Mbarrier *mbarrier = (*operation == initialize ? access_object : mbarrier_find)(
            worker, op->access, request.addresses[first], first);
        if (!mbarrier)
            return op;
        (*operation)(worker, op, mbarrier, lanes);
    }
    return op + 1;
}

static const Op *give_pending_count(Registers *registers, const Op *op)
{
    FOR_EACH_LANE(lane, registers->active)
        operand_set(registers, &op->detail->operands[0], lane,
                    (uint32_t)operand_get(registers, &op->detail->operands[1], lane));
    return op + 1;
}

AccessSite *mbarrier_site(Decoder *decoder, Op *op, unsigned nth, PtxSpace space)
{
    bool initializes = op->detail->instruction->opcode == PTX_MBARRIER_INIT;
    AccessSite *site = decode_site(decoder, op, nth, space, sizeof(uint64_t), initializes);
    site->record.strength = initializes ? WEAK : STRONG_IN_CLUSTER;
    return site;
}

Handler *mbarrier_choose(Decoder *decoder, Op *op, OpInfo *info)
{
    static Operation *const operations[PTX_OPCODE_COUNT] = {
        [PTX_MBARRIER_INIT] = initialize,
        [PTX_MBARRIER_INVAL] = invalidate,
        [PTX_MBARRIER_EXPECT_TX] = count_bytes,
        [PTX_MBARRIER_COMPLETE_TX] = count_bytes,
        [PTX_MBARRIER_ARRIVE] = arrive,
        [PTX_MBARRIER_ARRIVE_DROP] = arrive,
        [PTX_MBARRIER_TEST_WAIT] = test,
        [PTX_MBARRIER_TRY_WAIT] = test,
        [PTX_CP_ASYNC_MBARRIER_ARRIVE] = arrive_after_copies,
    };
    const PtxInstruction *instruction = info->detail.instruction;
    if (instruction->opcode == PTX_MBARRIER_PENDING_COUNT)
        return give_pending_count;
    mbarrier_site(decoder, op, 0, instruction->spaces[0]);
    info->detail.extra = &operations[instruction->opcode];
    return run_operation;
}
