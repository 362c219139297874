// A copy with an mbarrier takes effect in one step. One in a bulk group has two, since a thread may
// wait only for its source to have been read.
#include "cpu/bulk/transfer.h"

#include "cpu/compute/formats.h"
#include "cpu/memory/swizzle.h"
#include "cpu/sync/async.h"
#include "cpu/sync/mbarrier.h"
#include "cpu/warp.h"

// The arrays of its plan and its cargo follow it.
typedef struct {
    Async async;
    const CopyForm *form;
    Plan plan;
    Cargo cargo;
    uint32_t flip; // of the writes' addresses, to another block of the cluster
} Transfer;

// Always completes before its transfer does.
typedef struct {
    Async async;
    Transfer *transfer;
} Fetch;

static void swap_bytes(void *a, void *b, size_t size)
{
    uint8_t kept[CARGO_UNIT];
    memcpy(kept, a, size);
    memcpy(a, b, size);
    memcpy(b, kept, size);
}

static void swizzle_cargo(Cargo *cargo, uint32_t start, unsigned span)
{
    for (uint32_t at = 0; at < cargo->size; at += CARGO_UNIT) {
        uint32_t other = swizzle(start + at, span, 0) - start;
        if (other <= at)
            continue;
        swap_bytes(cargo->values + at, cargo->values + other, CARGO_UNIT);
        if (cargo->is_tainted) {
            swap_bytes(cargo->undefined + at, cargo->undefined + other, CARGO_UNIT);
            swap_bytes(&cargo->taints[at / CARGO_UNIT], &cargo->taints[other / CARGO_UNIT],
                       sizeof(Taint));
        }
    }
}

static void round_to_tf32(Cargo *cargo, Range range)
{
    uint32_t *words = (uint32_t *)(cargo->values + range.offset);
    for (uint32_t at = 0; at < range.length / sizeof *words; at++)
        words[at] = format_narrow(FORMAT_TF32, f32_of_bits(words[at]), ROUND_NEAREST, false) << 13;
}

static void read_source(Worker *worker, Transfer *transfer)
{
    Plan *plan = &transfer->plan;
    FOR_EACH_ITEM(range, &plan->reads) {
        if (!range_move(worker, &transfer->form->from, &plan->mover, *range, &transfer->cargo))
            return;
        if (plan->rounds_to_tf32)
            round_to_tf32(&transfer->cargo, *range);
    }
    if (plan->swizzle_span)
        swizzle_cargo(&transfer->cargo, plan->swizzle_start, plan->swizzle_span);
}

static void complete_fetch(Worker *worker, Async *operation, LaneMask lanes)
{
    (void)lanes;
    read_source(worker, ((Fetch *)operation)->transfer);
}

static void complete_transfer(Worker *worker, Async *operation, LaneMask lanes)
{
    Transfer *transfer = (Transfer *)operation;
    Plan *plan = &transfer->plan;
    if (operation->mbarrier)
        read_source(worker, transfer);
    FOR_EACH_ITEM(range, &plan->writes)
        range_move(worker, &transfer->form->to, &plan->mover,
                   (Range){range->address ^ transfer->flip, range->offset, range->length},
                   &transfer->cargo);
    if (operation->mbarrier)
        mbarrier_complete_bytes(worker, (Mbarrier *)operation->mbarrier, lanes, plan->byte_count);
}

static uint8_t *keep_ranges(Ranges *ranges, uint8_t *room)
{
    if (ranges->count)
        ranges->items = memcpy(room, ranges->items, ranges->count * sizeof(Range));
    return room + ranges->count * sizeof(Range);
}

static Transfer *new_transfer(const CopyForm *form, const Plan *plan)
{
    size_t size = align_up(plan->cargo_size, plan->swizzle_span ? SWIZZLE_LINE : CARGO_UNIT);
    size_t range_bytes = (plan->reads.count + plan->writes.count) * sizeof(Range);
    Transfer *transfer = reallocate(NULL, sizeof *transfer + range_bytes + 2 * size +
                                              size / CARGO_UNIT * sizeof(Taint));
    *transfer = (Transfer){.async.complete = complete_transfer, .form = form, .plan = *plan};
    transfer->plan.mover.issued = &transfer->async.issued;
    uint8_t *room = keep_ranges(&transfer->plan.reads, (uint8_t *)(transfer + 1));
    room = keep_ranges(&transfer->plan.writes, room);
    transfer->cargo = (Cargo){room, room + size, (Taint *)(room + 2 * size), (uint32_t)size};
    for (size_t at = 0; at < size / sizeof plan->fill; at++)
        ((uint16_t *)room)[at] = plan->fill;
    if (plan->given)
        cargo_take(&transfer->cargo, 0, plan->given, plan->mover.lane, plan->byte_count);
    return transfer;
}

static void issue(Worker *worker, Async *operation, AsyncKind kind, unsigned lane)
{
    LaneMask active = worker->registers.active;
    operation->kind = kind;
    worker->registers.active = lane_bit(lane);
    async_issue(worker, operation);
    worker->registers.active = active;
}

static void issue_in_group(Worker *worker, const CopyForm *form, const Plan *plan)
{
    Fetch *fetch = NEW(Fetch);
    *fetch = (Fetch){.async.complete = complete_fetch, .transfer = new_transfer(form, plan)};
    issue(worker, &fetch->async, ASYNC_BULK_READS, plan->mover.lane);
    issue(worker, &fetch->transfer->async, ASYNC_BULK, plan->mover.lane);
}

static void issue_with_signal(Worker *worker, const CopyForm *form, const Plan *plan,
                              uint64_t signal, uint32_t flip)
{
    Mbarrier *mbarrier = mbarrier_find(worker, form->signal, signal, plan->mover.lane);
    if (!mbarrier)
        return;
    Transfer *transfer = new_transfer(form, plan);
    transfer->flip = flip;
    transfer->async.mbarrier = mbarrier;
    issue(worker, &transfer->async, ASYNC_UNGROUPED, plan->mover.lane);
    worker_count_change(worker, false);
}

// What turns a shared::cluster address into the same place in block `rank`.
static uint32_t flip_to(const Worker *worker, uint64_t address, unsigned rank)
{
    return ((uint32_t)address >> SHARED_RANK_SHIFT ^ rank ^ worker->block->rank)
           << SHARED_RANK_SHIFT;
}

static void issue_multicast(Worker *worker, const CopyForm *form, const Plan *plan, uint64_t signal)
{
    uint32_t blocks = (uint16_t)operand_get(&worker->registers, form->blocks, plan->mover.lane);
    uint64_t to = plan->writes.count ? plan->writes.items[0].address : 0;
    if (blocks >> worker->grid->cluster_size) {
        mover_stop(worker, &plan->mover, FINDING_OUT_OF_BOUNDS,
                   "the mask of a multicast names a block that the cluster does not have",
                   "the mask has a bit for each rank: check the cluster size of the launch");
        return;
    }
    FOR_EACH_LANE(rank, blocks)
        issue_with_signal(worker, form, plan, signal ^ flip_to(worker, signal, rank),
                          flip_to(worker, to, rank));
}

bool transfer_issue(Worker *worker, const CopyForm *form, Plan *plan)
{
    Request signal;
    if (form->signal)
        request_prepare(&signal, worker, form->signal, (int64_t)form->signal->operand->value);
    if (!launch_has_failed(worker)) {
        if (!form->signal)
            issue_in_group(worker, form, plan);
        else if (form->blocks)
            issue_multicast(worker, form, plan, signal.addresses[plan->mover.lane]);
        else
            issue_with_signal(worker, form, plan, signal.addresses[plan->mover.lane], 0);
    }
    LIST_FREE(&plan->reads);
    LIST_FREE(&plan->writes);
    return !launch_has_failed(worker);
}

static void run_for_kind(Handler *handler, Registers *registers, const Op *op, AsyncKind kind)
{
    Op own = *op;
    own.offset = kind;
    handler(registers, &own);
}

const Op *transfer_commit(Registers *registers, const Op *op)
{
    run_for_kind(async_commit, registers, op, ASYNC_BULK_READS);
    run_for_kind(async_commit, registers, op, ASYNC_BULK);
    return op + 1;
}

const Op *transfer_wait(Registers *registers, const Op *op)
{
    run_for_kind(async_wait, registers, op, ASYNC_BULK_READS);
    if (!ptx_has(op->detail->instruction, PTX_MOD_READ))
        run_for_kind(async_wait, registers, op, ASYNC_BULK);
    return op + 1;
}
