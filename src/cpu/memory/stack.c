// Each lane has its own top of the stack, and the frame reaches as far as the highest.
#include "cpu/memory/stack.h"

#include "cpu/failure.h"
#include "cpu/frame.h"

static uint32_t top_of(const Frame *frame, unsigned lane)
{
    return frame->allocating & lane_bit(lane) ? frame->tops[lane] : frame->code->local_size;
}

static void set_top(Frame *frame, unsigned lane, uint32_t top)
{
    frame->allocating |= lane_bit(lane);
    frame->tops[lane] = top;
}

static uint32_t highest_top(const Frame *frame, LaneMask lanes)
{
    uint32_t top = 0;
    FOR_EACH_LANE(lane, lanes)
        top = GREATER(top, top_of(frame, lane));
    return top;
}

// All get one address and as much as the greediest asks for, so that they can move whole rows.
const Op *stack_allocate(Registers *registers, const Op *op)
{
    enum { LEAST_ALIGNMENT = 16 };
    static const uint32_t undefined[WARP_SIZE] = {[0 ... WARP_SIZE - 1] = UINT32_MAX};
    Worker *worker = worker_of(registers);
    Frame *frame = worker->frame;
    const Operand *operands = op->detail->operands;
    uint64_t size = 0, alignment = op->detail->operand_count > 2 ? operands[2].source->value : 0;
    FOR_EACH_LANE(lane, registers->active)
        size = GREATER(size, operand_get(registers, &operands[1], lane));
    uint64_t start =
        align_up(highest_top(frame, registers->active), GREATER(alignment, LEAST_ALIGNMENT));
    if (size > LARGEST_FRAME || start > LARGEST_FRAME - size)
        return failure_stop(worker, op, first_lane(registers->active), LAUNCH_ILLEGAL_ADDRESS,
                            "alloca overflows a thread's stack",
                            "allocate less, or use global memory");
    uint32_t end = (uint32_t)(start + size);
    for (uint64_t at = start; at < LESSER(end, frame->local_size); at += WORD_BYTES)
        copy_words(frame->local_undefined[at / WORD_BYTES], undefined, registers->active);
    if (end > frame->local_size && !frame_grow(frame, end))
        return op;
    FOR_EACH_LANE(lane, registers->active) {
        set_top(frame, lane, GREATER(end, top_of(frame, lane)));
        operand_set(registers, &operands[0], lane, local_address(frame->serial, (uint32_t)start));
    }
    return op + 1;
}

const Op *stack_save(Registers *registers, const Op *op)
{
    const Frame *frame = worker_of(registers)->frame;
    FOR_EACH_LANE(lane, registers->active)
        operand_set(registers, &op->detail->operands[0], lane,
                    local_address(frame->serial, top_of(frame, lane)));
    return op + 1;
}

// A value that no stacksave of this call can have given changes nothing.
const Op *stack_restore(Registers *registers, const Op *op)
{
    Frame *frame = worker_of(registers)->frame;
    FOR_EACH_LANE(lane, registers->active) {
        uint32_t top = (uint32_t)biased_offset(
            (uint32_t)operand_get(registers, &op->detail->operands[0], lane));
        if (top >= frame->code->local_size && top < top_of(frame, lane))
            set_top(frame, lane, top);
    }
    frame->local_size = highest_top(frame, frame->lanes);
    return op + 1;
}
