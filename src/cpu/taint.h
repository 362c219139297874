// Follows undefined bits through registers. A frame without any runs at full speed; one with some
// has each of its ops looked at first.
#pragma once

#include "cpu/state.h"

// Runs ops as warp_run's own loop does, while the frame has undefined bits.
const Op *taint_run(Worker *worker, const Op *op);

// Runs one op, whether or not the frame has any.
const Op *taint_step(Worker *worker, const Op *op);

LaneMask taint_lanes(const Frame *frame, const Operand *operand);

// For a lane among those.
uint64_t taint_bits(const Frame *frame, const Operand *operand, unsigned lane);
Taint taint_origin(const Frame *frame, const Operand *operand, unsigned lane);

// No bits make the lane defined. A handler that calls this must return the next op.
void taint_set(Worker *worker, Frame *frame, const Operand *operand, unsigned lane, uint64_t bits,
               Taint taint);

// That lane of the worker's warp uses an undefined value.
void taint_report(Worker *worker, Taint taint, Use use, Place place, unsigned lane);

void taint_clear(Frame *frame, const Operand *operand, LaneMask lanes);
void taint_clear_frame(Frame *frame);

// For the active lanes. Results are cleared before a handler runs, unless it is an exchange, an
// atomic or a matrix instruction, which carry the taint of their data themselves.
void taint_clear_results(Worker *worker, const Op *op);
