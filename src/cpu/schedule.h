// One worker's share of a launch.
#pragma once

#include "cpu/state.h"

// Starts clusters and gives them turns until none is left or the launch has failed.
void schedule_run(Worker *worker);
