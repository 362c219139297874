// The lanes of a call leave their strand for one in a new frame. Arguments and results are copied.
#include "cpu/call.h"

#include "cpu/builtins.h"
#include "cpu/frame.h"
#include "cpu/memory/fault.h"
#include "cpu/memory/local.h"
#include "cpu/warp.h"

enum { DEEPEST_CALL = 1000 };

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
    const PtxModule *module = worker->grid->launch->kernel->module;
    while (registers->active && !launch_has_failed(worker)) {
        unsigned first = first_lane(registers->active);
        uint64_t address = operand_get(registers, pointer, first);
        uint64_t index = layout_function_index(module->number, address);
        const Code *callee =
            address % FUNCTION_SPACING ? NULL : map_get(&worker->grid->program->code_map, index);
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

const Op *return_to_caller(Registers *registers, const Op *op)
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

Handler *choose_call(Decoder *decoder, Op *op, OpInfo *info)
{
    (void)op;
    const PtxOperand *callee = &info->detail.instruction->operands[1];
    if (callee->kind != PTX_OPERAND_FUNCTION)
        return call_through_pointer;
    info->detail.extra = map_get(&decoder->program->code_map, callee->function->index);
    return callee->function->is_kernel || !info->detail.extra ? NULL : call;
}
