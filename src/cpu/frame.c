// Makes frames, and keeps used ones for the next call.
#include "cpu/frame.h"

#include <string.h>

#include "cpu/specials.h"
#include "cpu/taint.h"

static size_t row_bytes(uint32_t local_size)
{
    return align_up(local_size, sizeof(uint32_t)) * WARP_SIZE;
}

static bool reserve(Frame *frame, uint32_t capacity)
{
    size_t old = row_bytes(frame->local_capacity), size = row_bytes(capacity);
    char *rows = try_allocate_aligned(2 * size);
    if (!rows)
        return false;
    if (old) {
        memcpy(rows, frame->local, old);
        memcpy(rows + size, frame->local_undefined, old);
    }
    free(frame->local);
    frame->local = (void *)rows;
    frame->local_undefined = (void *)(rows + size);
    frame->local_capacity = capacity;
    return true;
}

Frame *frame_new(Worker *worker, const Code *code)
{
    Frame *frame = worker->free_frames[code->index];
    if (frame) {
        worker->free_frames[code->index] = frame->caller;
        return frame;
    }
    frame = try_allocate_aligned(sizeof *frame + code->register_bytes);
    if (!frame || (code->local_size && !reserve(frame, code->local_size))) {
        free(frame);
        return NULL;
    }
    frame->code = code;
    return frame;
}

void frame_free(Frame *frame)
{
    if (!frame)
        return;
    free(frame->local);
    free(frame->shade);
    free(frame);
}

bool frame_grow(Frame *frame, uint32_t local_size)
{
    if (local_size > frame->local_capacity && !reserve(frame, 2 * local_size))
        return false;
    size_t old = row_bytes(frame->local_size);
    if (row_bytes(local_size) > old)
        memset((char *)frame->local_undefined + old, 0xff, row_bytes(local_size) - old);
    frame->local_size = local_size;
    return true;
}

static unsigned take_serial(Warp *warp, const Frame *caller)
{
    for (;;) {
        unsigned serial = warp->next_serial++ % FRAME_SERIALS;
        const Frame *holder = caller;
        while (holder && holder->serial != serial)
            holder = holder->caller;
        if (serial && !holder) // 0 would make small integers addresses
            return serial;
    }
}

void frame_enter(Worker *worker, Warp *warp, Frame *frame, Frame *caller, LaneMask lanes)
{
    const Code *code = frame->code;
    frame->caller = caller;
    frame->lanes = lanes;
    frame->depth = caller ? caller->depth + 1 : 0;
    frame->serial = take_serial(warp, caller);
    frame->identity = ++worker->frames_made;
    if (frame->tainted_slots)
        taint_clear_frame(frame);
    FOR_EACH_ITEM(cleared, &code->cleared)
        slot_fill(frame->registers + cleared->slot, cleared->width, 0);
    frame->allocating = 0;
    frame->local_size = code->addressed_start;
    if (code->local_size) {
        memset(frame->local_undefined, 0, row_bytes(code->addressed_start));
        frame_grow(frame, code->local_size);
    }
}

void frame_leave(Worker *worker, Frame *frame, LaneMask lanes)
{
    frame->lanes &= ~lanes;
    if (frame->lanes || !frame->depth)
        return;
    frame->caller = worker->free_frames[frame->code->index];
    worker->free_frames[frame->code->index] = frame;
}
