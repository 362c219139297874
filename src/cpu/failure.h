// How a launch ends early. Only its first failure is reported.
#pragma once

#include "cpu/state.h"

// Ends the launch. Returns whether this is its first failure, which the caller then reports.
bool worker_fail(Worker *worker, LaunchOutcome outcome);

// If so, on whichever worker, the running strand stops after its op. A handler that gives up
// returns its own op, and would otherwise be run for ever.
static inline bool launch_has_failed(Worker *worker)
{
    if (atomic_load_explicit(&worker->grid->outcome, memory_order_relaxed) == LAUNCH_FINISHED)
        return false;
    worker->stop = NULL;
    return true;
}

// Ends the launch, and returns a finding about that lane of the worker's warp, to be worded and
// submitted. NULL if the launch had failed before.
Finding *failure_begin(Worker *worker, LaunchOutcome outcome, FindingKind kind, const char *role,
                       Place place, unsigned lane);

// The same with a finding of kind trap, at an op of the running strand.
Finding *failure_trap(Worker *worker, const Op *op, unsigned lane, LaunchOutcome outcome);

// Words and submits such a finding, unless it is NULL. The message is copied.
void failure_submit(Worker *worker, Finding *finding, const char *message, const char *help);

// The last two in one. Returns `op`, for a handler to return.
const Op *failure_stop(Worker *worker, const Op *op, unsigned lane, LaunchOutcome outcome,
                       const char *message, const char *help);

Handler fail_as_unsupported;
