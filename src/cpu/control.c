// Control flow (PTX ISA 9.7.12). Where lanes part, those with the earlier op go on and the rest
// wait.
#include "cpu/control.h"

#include "check/dialect.h"
#include "check/stop.h"
#include "cpu/call.h"
#include "cpu/decode/decoder.h"
#include "cpu/frame.h"
#include "cpu/specials.h"
#include "cpu/sync/async.h"
#include "cpu/sync/barrier.h"
#include "cpu/sync/exchange.h"
#include "cpu/warp.h"

// Guards

ALWAYS_INLINE LaneMask lanes_passing(const Registers *registers, const Op *op, bool negated)
{
    LaneMask guard = *(const LaneMask *)slot_data(registers, op->guard);
    return registers->active & (negated ? ~guard : guard);
}

ALWAYS_INLINE const Op *run_masked(Registers *registers, const Op *op, LaneMask lanes)
{
    if (!lanes)
        return op + 1;
    LaneMask all = registers->active;
    registers->active = lanes;
    const Op *next = op->unguarded(registers, op);
    registers->active = all;
    return next;
}

ALWAYS_INLINE const Op *run_split(Registers *registers, const Op *op, LaneMask lanes)
{
    if (!lanes)
        return op + 1;
    if (lanes != registers->active)
        strand_split(worker_of(registers), registers->active & ~lanes, op + 1, STRAND_READY, 0);
    return op->unguarded(registers, op);
}

static const Op *masked_if(Registers *registers, const Op *op)
{
    return run_masked(registers, op, lanes_passing(registers, op, false));
}

static const Op *masked_unless(Registers *registers, const Op *op)
{
    return run_masked(registers, op, lanes_passing(registers, op, true));
}

static const Op *split_if(Registers *registers, const Op *op)
{
    return run_split(registers, op, lanes_passing(registers, op, false));
}

static const Op *split_unless(Registers *registers, const Op *op)
{
    return run_split(registers, op, lanes_passing(registers, op, true));
}

// Branches

ALWAYS_INLINE const Op *go_to(Worker *worker, const Op *op, const Op *target)
{
    if (target <= op && UNLIKELY(--worker->budget <= worker->yield_at)) {
        worker->spun_briefly |= worker->yield_at && op - target <= BRIEF_OPS &&
                                target <= worker->vain_poll && worker->vain_poll < op;
        worker->stop = NULL;
    }
    return target;
}

const Op *control_jump(Registers *registers, const Op *op)
{
    return go_to(worker_of(registers), op, op->target);
}

static NEVER_INLINE const Op *diverge(Worker *worker, const Op *op, LaneMask taken)
{
    LaneMask rest = worker->registers.active & ~taken;
    if (op->target <= op) {
        strand_split(worker, rest, op + 1, STRAND_READY, 0);
        return go_to(worker, op, op->target);
    }
    // A seed lets the later side go first, as far as the earlier one cannot catch up with it.
    const Op *alone_until = worker->grid->seed ? info_of(op->target)->alone_until : NULL;
    const Op *stop = LESSER(worker->stop, alone_until);
    if (stop > op->target && worker_random(worker) % 2) {
        strand_split(worker, rest, op + 1, STRAND_READY, 0);
        worker->stop = stop;
        return op->target;
    }
    strand_split(worker, taken, op->target, STRAND_READY, 0);
    return op + 1;
}

ALWAYS_INLINE const Op *branch(Registers *registers, const Op *op, LaneMask taken)
{
    if (!taken)
        return op + 1;
    if (taken == registers->active)
        return go_to(worker_of(registers), op, op->target);
    return diverge(worker_of(registers), op, taken);
}

static const Op *branch_if(Registers *registers, const Op *op)
{
    return branch(registers, op, lanes_passing(registers, op, false));
}

static const Op *branch_unless(Registers *registers, const Op *op)
{
    return branch(registers, op, lanes_passing(registers, op, true));
}

Handler *control_guard(Handler *handler, bool negated, bool splits)
{
    if (handler == control_jump)
        return negated ? branch_unless : branch_if;
    if (splits)
        return negated ? split_unless : split_if;
    return negated ? masked_unless : masked_if;
}

static const Op *branch_by_index(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    const Op *const *targets = op->detail->extra;
    const uint32_t *indices = slot_data(registers, op->slots[0]);
    FOR_EACH_LANE(lane, registers->active)
        if (indices[lane] >= op->detail->instruction->operands[1].count)
            return failure_stop(
                worker, op, lane, LAUNCH_ILLEGAL_INSTRUCTION,
                "a jump through a table with an index beyond its end",
                "the value of a switch is one that the compiler was told cannot occur");
    FOR_EACH_LANE(lane, registers->active)
        strand_split(worker, lane_bit(lane), targets[indices[lane]], STRAND_READY, 0);
    worker->budget--;
    return op;
}

void control_link(Arena *arena, const Code *code, Op *op, const uint32_t *starts)
{
    Handler *handler = op->unguarded ? op->unguarded : op->run;
    if (handler == control_jump)
        op->target = &code->ops[starts[code->flow->block_of[op->offset]]];
    if (handler != branch_by_index)
        return;
    const PtxOperand *labels = &op->detail->instruction->operands[1];
    const Op **targets = ARENA_ARRAY(arena, const Op *, labels->count);
    for (uint32_t at = 0; at < labels->count; at++)
        targets[at] = &code->ops[starts[code->flow->block_of[labels->elements[at].index]]];
    ((OpDetail *)op->detail)->extra = targets;
}

// Exits

void control_retire(Worker *worker, Warp *warp, Frame *frame, LaneMask lanes)
{
    for (Frame *caller; frame; frame = caller) {
        caller = frame->caller;
        frame_leave(worker, frame, lanes);
    }
    warp->live &= ~lanes;
}

static const Op *exit_thread(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    Warp *warp = worker->warp;
    LaneMask lanes = registers->active;
    if (warp->async)
        async_finish(worker, warp, lanes);
    control_retire(worker, warp, worker->frame, lanes);
    strand_vanish(worker);
    if (warp->strand_count)
        exchange_retry(worker);
    barrier_after_exit(worker, lanes);
    return op;
}

// A language may end a thread this way when it throws.
static const Op *exit_early(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    const Dialect *dialect = dialect_of(worker->grid->launch->kernel);
    if (dialect->note_exit)
        dialect->note_exit(&worker->witness, place_of(worker->frame, op),
                           thread_of(worker->warp, first_lane(registers->active)),
                           lane_count(registers->active));
    return exit_thread(registers, op);
}

static const Op *trap(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    Finding *finding = failure_trap(worker, op, first_lane(registers->active), LAUNCH_TRAPPED);
    if (finding) {
        stop_word_trap(finding);
        if (specials_include(worker->grid->program, PTX_SPECIAL_ENVREG2) &&
            !worker->grid->launch->is_cooperative)
            stop_suspect_grid_barrier(finding);
        witness_submit(&worker->witness, finding);
    }
    return op;
}

const Op *control_nothing(Registers *registers, const Op *op)
{
    (void)registers;
    return op + 1;
}

Handler *choose_control(Decoder *decoder, Op *op, OpInfo *info)
{
    const PtxInstruction *instruction = info->detail.instruction;
    switch (instruction->opcode) {
    case PTX_BRA:
        op->offset = instruction->operands[0].index;
        return control_jump;
    case PTX_BRX_IDX:
        return branch_by_index;
    case PTX_CALL:
        return choose_call(decoder, op, info);
    case PTX_RET:
        return instruction->function->is_kernel ? exit_thread : return_to_caller;
    case PTX_EXIT:
        return exit_early;
    default:
        return trap;
    }
}
