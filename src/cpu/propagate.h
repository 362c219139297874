// How a computing instruction passes undefined bits on.
#pragma once

#include "cpu/state.h"

// Before the op runs: sets the taint of its results in `lanes`. In `undecided` its guard is
// undefined.
void propagate(Worker *worker, const Op *op, LaneMask lanes, LaneMask undecided);
