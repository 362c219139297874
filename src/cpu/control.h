// Guards, branches and exits.
#pragma once

#include "cpu/state.h"

// What runs in place of `handler` when its op has a guard.
Handler *control_guard(Handler *handler, bool negated, bool splits);

Handler control_jump, control_nothing;

// Points a branch at its ops. `starts` has the first op of each block.
void control_link(Arena *arena, const Code *code, Op *op, const uint32_t *starts);

// Takes `lanes`, which are in `frame` and in no strand, out of their warp for good.
void control_retire(Worker *worker, Warp *warp, Frame *frame, LaneMask lanes);
