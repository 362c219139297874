// What the lanes of an exchange get from each other.
#pragma once

#include "cpu/state.h"

// Carries out the exchange that all `parts` of the worker's warp are at. It does not move them.
void meet(Worker *worker, const Strand *parts, unsigned part_count);
