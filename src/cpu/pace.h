// Watches how long a launch takes, for --timeout and for the progress line on a terminal.
#pragma once

#include "cpu/state.h"

typedef struct Pace {
    uint64_t start, deadline; // in milliseconds; the deadline is 0 if there is none
    _Atomic uint64_t next_progress;
    atomic_bool has_shown_progress;
} Pace;

// False if the launch needs no watching.
bool pace_begin(Pace *pace, bool is_child);

// Between rounds, while the worker holds a cluster.
void pace_check(Worker *worker);

void pace_end(const Pace *pace);
