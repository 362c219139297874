// Handlers for the forms that kernels execute most, which work on all lanes at once.
#pragma once

#include "cpu/compute/meanings.h"
#include "cpu/op.h"

// NULL if this form has none.  The handler may pass the op on to run_lane_by_lane.
Handler *specialized_handler(const Meaning *meaning, const OpDetail *detail);
