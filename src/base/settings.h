// The options that reach the checked process. The launcher passes them in the environment.
#pragma once

#include "base/base.h"

typedef enum { ENGINE_CPU, ENGINE_GPU } Engine;

typedef struct {
    Engine engine;
    bool check_races, check_sync, check_init; // memory is always checked
    bool leaks;
    bool strict;
    bool keep_going; // a bad access is dropped and the launch goes on
    unsigned jobs;   // at least 1
    uint64_t seed;   // 0 is the plain schedule: everything in index order
    unsigned arch;   // the device that is presented: 90 for sm_90
    unsigned devices;

    // Which launches get every check: see report/selection.h.
    const char *kernels, *excluded_kernels; // a regular expression, or NULL
    uint64_t launch_skip, launch_count;     // a count of 0 means no limit
    bool application_only;                  // not those of child processes
} Settings;

Settings settings_defaults(void);

// Read from the environment on first use; the defaults where no launcher set them. Tests may change
// the result while no launch runs.
Settings *settings(void);

// Puts `chosen` into the environment, for child processes.
void settings_export(const Settings *chosen);
