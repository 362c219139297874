// Picks the handlers of barriers, fences and waits.
#include "cpu/bulk/bulk.h"
#include "cpu/control.h"
#include "cpu/decode/decoder.h"
#include "cpu/matrix/matrix.h"
#include "cpu/sync/async.h"
#include "cpu/sync/barrier.h"
#include "cpu/sync/exchange.h"
#include "cpu/sync/mbarrier.h"
#include "cpu/warp.h"
#include "ptx/phase.h"

// The op's offset is the scope.
static const Op *fence(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    const PtxInstruction *instruction = op->detail->instruction;
    if (worker->grid->checks_races)
        order_fence(worker->warp->order, registers->active, (Scope)op->offset,
                    !ptx_has(instruction, PTX_MOD_RELEASE), !ptx_has(instruction, PTX_MOD_ACQUIRE));
    atomic_thread_fence(memory_order_seq_cst); // for the host, and for other workers
    return op + 1;
}

static const Op *sleep_briefly(Registers *registers, const Op *op)
{
    worker_of(registers)->time +=
        operand_get(registers, &op->detail->operands[0], first_lane(registers->active));
    return op + 1;
}

static Handler *choose_barrier(Decoder *decoder, OpInfo *info)
{
    const PtxInstruction *instruction = info->detail.instruction;
    Program *program = decoder->program;
    BarrierForm *form = ARENA_NEW(&program->arena, BarrierForm);
    form->reduces = ptx_has(instruction, PTX_MOD_RED);
    form->waits = !ptx_has(instruction, PTX_MOD_ARRIVE);
    form->number = &info->detail.operands[form->reduces];
    bool has_count = !ptx_is_block_barrier(instruction);
    form->count = has_count ? form->number + 1 : NULL;
    form->is_strict = !has_count && ptx_is_aligned_barrier(instruction);
    const PtxOperand *number = &instruction->operands[form->reduces];
    unsigned count =
        number->kind == PTX_OPERAND_IMMEDIATE ? number->value % NAMED_BARRIERS + 1 : NAMED_BARRIERS;
    program->barrier_count = GREATER(program->barrier_count, count);
    info->detail.extra = form;
    info->phase = EVERY_ACCESS;
    return barrier_arrive;
}

Handler *choose_order(Decoder *decoder, Op *op, OpInfo *info)
{
    const PtxInstruction *instruction = info->detail.instruction;
    switch (instruction->opcode) {
    case PTX_BAR:
    case PTX_BARRIER:
        return choose_barrier(decoder, info);
    case PTX_BAR_WARP_SYNC:
        return exchange_with_mask;
    case PTX_BARRIER_CLUSTER:
        decoder->program->has_cluster_barrier = true;
        return ptx_has(instruction, PTX_MOD_ARRIVE) ? cluster_barrier_arrive : cluster_barrier_wait;
    case PTX_MEMBAR:
    case PTX_FENCE:
        op->offset = scope_of(instruction, SCOPE_DEVICE);
        return ptx_has(instruction, PTX_MOD_PROXY) ? control_nothing
                                                   : fence; // there is one proxy here
    case PTX_NANOSLEEP:
        return sleep_briefly;
    case PTX_GRIDDEPCONTROL: // launches never overlap
        return control_nothing;
    case PTX_CP_ASYNC_COMMIT_GROUP:
        op->offset = ASYNC_COPIES;
        return async_commit;
    case PTX_CP_ASYNC_WAIT_GROUP:
        op->offset = ASYNC_COPIES;
        return async_wait;
    case PTX_CP_ASYNC_WAIT_ALL:
        return async_wait_for_all_copies;
    case PTX_WGMMA_FENCE:
    case PTX_WGMMA_COMMIT_GROUP:
    case PTX_WGMMA_WAIT_GROUP:
        return choose_matrix(decoder, op, info);
    case PTX_CP_ASYNC_MBARRIER_ARRIVE:
    case PTX_MBARRIER_INIT ... PTX_MBARRIER_PENDING_COUNT:
        return mbarrier_choose(decoder, op, info);
    default:
        return choose_bulk(decoder, op, info);
    }
}
