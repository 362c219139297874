// Control flow (PTX ISA 9.7.12). Where lanes part, those with the earlier op go on and the rest
// wait.
#include "cpu/control.h"

#include "check/dialect.h"
#include "check/stop.h"
#include "cpu/builtins.h"
#include "cpu/decode/decoder.h"
#include "cpu/frame.h"
#include "cpu/memory/addresses.h"
#include "cpu/memory/fault.h"
#include "cpu/memory/local.h"
#include "cpu/specials.h"
#include "cpu/sync/async.h"
#include "cpu/sync/barrier.h"
#include "cpu/sync/exchange.h"
#include "cpu/warp.h"

enum { DEEPEST_CALL = 1000 };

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

// Calls

static const CallPath *path_into(Worker *worker, const Op *op, const Code *callee)
{
    Place call = place_of(worker->frame, op);
    uint64_t key = (uint64_t)call << 32 | callee->index;
    const CallPath *path = map_get(&worker->paths, key);
    if (!path) {
        path = places_enter(&worker->grid->program->places, worker->frame->path, call,
                            callee->function);
        map_put(&worker->paths, key, (void *)path);
    }
    return path;
}

static bool enter(Worker *worker, const Op *op, const Code *callee, LaneMask lanes)
{
    Frame *caller = worker->frame, *frame = frame_new(worker, callee);
    if (!frame)
        return false;
    frame_enter(worker, worker->warp, frame, caller, lanes);
    frame->call = op;
    frame->path = path_into(worker, op, callee);
    const PtxOperand *arguments = &op->detail->instruction->operands[2];
    for (uint32_t at = 0; at < LESSER(arguments->count, callee->function->parameter_count); at++)
        local_copy_variable(worker, frame, callee->function->parameters[at], caller,
                            arguments->elements[at].variable, lanes);
    warp_park(worker->warp, (Strand){callee->ops, frame, lanes});
    worker->budget--; // recursion can take as long as any loop
    return true;
}

// The local arrays of a frame and of its callers.
static uint64_t stack_size(const Frame *frame)
{
    uint64_t size = 0;
    for (; frame; frame = frame->depth ? frame->caller : NULL)
        size += frame->local_size - frame->code->addressed_start;
    return size;
}

// Calls `callee` with `lanes` of the running strand, which leave it.
static void call_with(Worker *worker, const Op *op, const Code *callee, LaneMask lanes)
{
    bool is_too_deep = worker->frame->depth == DEEPEST_CALL;
    if (is_too_deep || stack_size(worker->frame) > LARGEST_FRAME) {
        failure_stop(worker, op, first_lane(lanes), LAUNCH_ILLEGAL_ADDRESS,
                     is_too_deep
                         ? "calls are nested a thousand deep, which overflows a thread's stack"
                         : "nested calls need more than the 512 KiB of a thread's stack",
                     "make sure that the recursion ends, or replace it with a loop");
        return;
    }
    if (callee->ops) {
        if (!enter(worker, op, callee, lanes))
            return;
    } else {
        builtin_call(worker, op, callee->function, lanes);
        warp_park(worker->warp, (Strand){op + 1, worker->frame, lanes});
    }
    worker->registers.active &= ~lanes;
    worker->stop = NULL;
}

static const Op *call(Registers *registers, const Op *op)
{
    call_with(worker_of(registers), op, op->detail->extra, registers->active);
    return op;
}

static const Op *call_through_pointer(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    const Operand *pointer = &op->detail->operands[op->detail->instruction->operands[0].count];
    while (registers->active && !launch_has_failed(worker)) {
        unsigned first = first_lane(registers->active);
        uint64_t address = operand_get(registers, pointer, first);
        uint64_t offset = address - worker->grid->layout->functions;
        const Code *callee = offset % FUNCTION_SPACING ? NULL
                                                       : map_get(&worker->grid->program->code_map,
                                                                 offset / FUNCTION_SPACING);
        if (!callee || callee->function->is_kernel) {
            fault_bad_call(worker, op, pointer, first);
            break;
        }
        LaneMask lanes = 0;
        FOR_EACH_LANE(lane, registers->active)
            lanes |= operand_get(registers, pointer, lane) == address ? lane_bit(lane) : 0;
        call_with(worker, op, callee, lanes);
    }
    worker->stop = NULL;
    return op;
}

// A debug build polls in a function of its own, whose call then stands for the poll.
static bool is_brief_poll(const Code *code, const Op *poll)
{
    return code->op_count <= BRIEF_OPS && code->ops <= poll && poll < code->ops + code->op_count;
}

static const Op *return_to_caller(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    Frame *frame = worker->frame;
    const PtxFunction *function = frame->code->function;
    const PtxOperand *results = &frame->call->detail->instruction->operands[0];
    for (uint32_t at = 0; at < LESSER(results->count, function->result_count); at++)
        local_copy_variable(worker, frame->caller, results->elements[at].variable, frame,
                            function->results[at], registers->active);
    warp_park(worker->warp, (Strand){frame->call + 1, frame->caller, registers->active});
    if (worker->yield_at && is_brief_poll(frame->code, worker->vain_poll))
        worker->vain_poll = frame->call;
    frame_leave(worker, frame, registers->active);
    strand_vanish(worker);
    return op;
}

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
        if (instruction->operands[1].kind != PTX_OPERAND_FUNCTION)
            return call_through_pointer;
        info->detail.extra =
            map_get(&decoder->program->code_map, instruction->operands[1].function->index);
        return instruction->operands[1].function->is_kernel || !info->detail.extra ? NULL : call;
    case PTX_RET:
        return instruction->function->is_kernel ? exit_thread : return_to_caller;
    case PTX_EXIT:
        return exit_early;
    default:
        return trap;
    }
}
