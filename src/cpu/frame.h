// The frames of calls: registers and local memory for the lanes that make one together.
#pragma once

#include "cpu/state.h"

// NULL if there is no memory, which ends the launch.
Frame *frame_new(Worker *worker, const Code *code);

// Makes a frame fresh for a call from `caller`, which is NULL for the kernel.
void frame_enter(Worker *worker, Warp *warp, Frame *frame, Frame *caller, LaneMask lanes);

// The frame goes back to the worker with its last lane, unless it is the kernel's.
void frame_leave(Worker *worker, Frame *frame, LaneMask lanes);

void frame_free(Frame *frame);

// The new part is undefined. False if there is no memory.
bool frame_grow(Frame *frame, uint32_t local_size);
