// A warp's queue of operations in flight, and cp.async.
#include "cpu/sync/async.h"

#include "cpu/cluster.h"
#include "cpu/warp.h"

typedef struct AsyncQueue {
    Async *oldest, **end;
    uint32_t committed[ASYNC_KINDS][WARP_SIZE]; // groups
} AsyncQueue;

static AsyncQueue *queue_of(Warp *warp)
{
    if (!warp->async) {
        warp->async = NEW(AsyncQueue);
        warp->async->end = &warp->async->oldest;
    }
    return warp->async;
}

void async_issue(Worker *worker, Async *operation)
{
    Warp *warp = worker->warp;
    AsyncQueue *queue = queue_of(warp);
    Knowledge *issued = &operation->issued;
    operation->next = NULL;
    operation->lanes = worker->registers.active;
    memcpy(operation->groups, queue->committed[operation->kind], sizeof operation->groups);
    *issued = order_knowledge(warp->order);
    issued->time = order_tick(&warp->block->order);
    issued->informed &= operation->lanes;
    clock_retain(issued->common, 1);
    FOR_EACH_LANE(lane, issued->informed)
        operation->own_clocks[lane] = clock_retain(issued->own[lane], 1);
    issued->own = operation->own_clocks;
    *queue->end = operation;
    queue->end = &operation->next;
    warp->block->async_count++;
}

static void discard(Block *block, Async *operation)
{
    clock_release(operation->issued.common, 1);
    FOR_EACH_LANE(lane, operation->issued.informed)
        clock_release(operation->own_clocks[lane], 1);
    block->async_count--;
    free(operation);
}

static void complete(Worker *worker, Async *operation, LaneMask lanes)
{
    lanes &= operation->lanes;
    operation->lanes &= ~lanes;
    if (lanes && !launch_has_failed(worker))
        operation->complete(worker, operation, lanes);
}

static void sweep(Warp *warp)
{
    AsyncQueue *queue = warp->async;
    for (queue->end = &queue->oldest; *queue->end;) {
        Async *operation = *queue->end;
        if (operation->lanes) {
            queue->end = &operation->next;
        } else {
            *queue->end = operation->next;
            discard(warp->block, operation);
        }
    }
}

void async_complete_earlier(Worker *worker, AsyncKind kind, LaneMask lanes, const Async *until)
{
    for (Async *operation = queue_of(worker->warp)->oldest; operation != until;
         operation = operation->next)
        if (operation->kind == kind)
            complete(worker, operation, lanes);
}

void async_complete_signals(Worker *worker, const struct Mbarrier *mbarrier)
{
    Warp *running = worker->warp;
    FOR_EACH_BLOCK(block, running->block->cluster, worker->grid) {
        for (Warp *warp = block->warps;
             block->async_count && warp < block->warps + worker->grid->warp_count; warp++) {
            if (!warp->async)
                continue;
            worker_select_block(worker, block);
            worker->warp = warp;
            for (Async *operation = warp->async->oldest; operation; operation = operation->next)
                if (operation->mbarrier == mbarrier)
                    complete(worker, operation, ALL_LANES);
            sweep(warp);
        }
    }
    worker_select_block(worker, running->block);
    worker->warp = running;
}

void async_finish(Worker *worker, Warp *warp, LaneMask lanes)
{
    // What signals an mbarrier may still be waited for, as long as the block lives.
    bool is_last = lanes == warp->live && lane_count(warp->block->live_warps) == 1;
    for (Async *operation = warp->async->oldest; operation; operation = operation->next)
        if (!operation->mbarrier || is_last || worker->grid->cluster_size > 1)
            complete(worker, operation, lanes);
    sweep(warp);
}

uint32_t async_horizon(const Block *block)
{
    uint32_t horizon = block->order.floor;
    for (const Warp *warp = block->warps; warp < block->warps + block->order.warp_count; warp++)
        if (warp->async && warp->async->oldest)
            horizon = LESSER(horizon, warp->async->oldest->issued.block_floor);
    return horizon;
}

void async_release(Block *block, unsigned warp_count)
{
    for (Warp *warp = block->warps; warp < block->warps + warp_count; warp++) {
        for (Async *operation = warp->async ? warp->async->oldest : NULL, *next; operation;
             operation = next) {
            next = operation->next;
            discard(block, operation);
        }
        free(warp->async);
        warp->async = NULL;
    }
}

const Op *async_commit(Registers *registers, const Op *op)
{
    uint32_t *committed = queue_of(worker_of(registers)->warp)->committed[op->offset];
    FOR_EACH_LANE(lane, registers->active)
        committed[lane]++;
    return op + 1;
}

const Op *async_wait(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    AsyncQueue *queue = queue_of(worker->warp);
    uint64_t allowed = op->detail->operands[0].source->value;
    for (Async *operation = queue->oldest; operation; operation = operation->next) {
        LaneMask due = 0;
        FOR_EACH_LANE(lane,
                      operation->kind == op->offset ? operation->lanes & registers->active : 0)
            due |= queue->committed[operation->kind][lane] - operation->groups[lane] > allowed
                       ? lane_bit(lane)
                       : 0;
        complete(worker, operation, due);
    }
    sweep(worker->warp);
    return op + 1;
}

const Op *async_wait_for_all_copies(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    async_complete_earlier(worker, ASYNC_COPIES, registers->active, NULL);
    sweep(worker->warp);
    return op + 1;
}

// cp.async reads its source at once, and writes when it completes.

typedef struct {
    const AccessSite *whole, *bytewise; // the source
    int64_t offset;
    const Operand *limit; // a number of bytes to read, or a predicate for none; may be NULL
} CopyForm;

typedef struct {
    Async async;
    Request request;
    Parcel parcel;
} Copy;

static void complete_copy(Worker *worker, Async *operation, LaneMask lanes)
{
    Copy *copy = (Copy *)operation;
    copy->request.lanes = lanes;
    copy->request.issued = &operation->issued;
    access_write(worker, &copy->request, &copy->parcel);
}

static unsigned bytes_to_read(const Registers *registers, const CopyForm *form, unsigned lane)
{
    uint64_t limit = form->limit ? operand_get(registers, form->limit, lane) : UINT64_MAX;
    if (form->limit && form->limit->width == PTX_WIDTH_PREDICATE)
        limit = limit ? 0 : UINT64_MAX;
    return (unsigned)LESSER(limit, form->whole->size);
}

// A lane that reads less than it writes fills up with zeroes.
static bool read_in_part(Worker *worker, const CopyForm *form, Request *source, unsigned lane,
                         Parcel *parcel)
{
    unsigned size = form->whole->size, length = bytes_to_read(&worker->registers, form, lane);
    memset(parcel->values + (size_t)lane * size, 0, size);
    memset(parcel->undefined + (size_t)lane * size, 0, size);
    source->site = form->bytewise;
    source->lanes = lane_bit(lane);
    for (unsigned at = 0; at < length; at++, source->addresses[lane]++) {
        Parcel byte;
        if (!access_read(worker, source, &byte))
            return false;
        parcel->values[lane * size + at] = byte.values[lane];
        if (byte.tainted) {
            parcel->undefined[lane * size + at] = byte.undefined[lane];
            parcel->taints[lane] = byte.taints[lane];
            parcel->tainted |= byte.tainted;
        }
    }
    return true;
}

static bool read_source(Worker *worker, const CopyForm *form, Parcel *parcel)
{
    Request source;
    request_prepare(&source, worker, form->whole, form->offset);
    LaneMask partial = 0;
    FOR_EACH_LANE(lane, form->limit ? source.lanes : 0)
        partial |=
            bytes_to_read(&worker->registers, form, lane) < form->whole->size ? lane_bit(lane) : 0;
    source.lanes &= ~partial;
    bool is_fine = access_read(worker, &source, parcel);
    FOR_EACH_LANE(lane, partial)
        is_fine = is_fine && read_in_part(worker, form, &source, lane, parcel);
    return is_fine;
}

static const Op *start_copy(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    Copy *copy = allocate_aligned(sizeof *copy);
    request_prepare(&copy->request, worker, op->access, op->offset);
    if (!read_source(worker, op->detail->extra, &copy->parcel) ||
        !access_visit(worker, &copy->request, (Visitor){0}, NULL)) {
        free(copy);
        return op;
    }
    copy->async.kind = ASYNC_COPIES;
    copy->async.complete = complete_copy;
    async_issue(worker, &copy->async);
    return op + 1;
}

Handler *async_choose_copy(Decoder *decoder, Op *op, OpInfo *info)
{
    const PtxInstruction *instruction = info->detail.instruction;
    const Operand *operands = info->detail.operands;
    uint64_t size = operands[2].source->value;
    if (size != 4 && size != 8 && size != 16)
        return NULL;
    decode_site(decoder, op, 0, PTX_SPACE_SHARED, (unsigned)size, true);
    CopyForm form = {.whole = decode_site(decoder, op, 1, PTX_SPACE_GLOBAL, (unsigned)size, false),
                     .bytewise = decode_site(decoder, op, 1, PTX_SPACE_GLOBAL, 1, false),
                     .offset = (int64_t)ptx_address_operand(instruction, 1)->value};
    if (info->detail.operand_count > 3 && operands[3].width != PTX_WIDTH_64)
        form.limit = &operands[3];
    info->detail.extra = arena_copy(&decoder->program->arena, &form, sizeof form);
    return start_copy;
}
