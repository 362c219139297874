// The options that reach the checked process. The launcher passes them in the environment.
#pragma once

#include "base/base.h"

// Tells the loader and the GPU engine where the real driver is.
#define DRIVER_VARIABLE "WARPSAN_DRIVER"

// In GLIBC_TUNABLES; see loader/static_tls.c.
#define STATIC_TLS_TUNABLE "glibc.rtld.optional_static_tls="
enum { STATIC_TLS_RESERVE = 8192 };

typedef enum { ENGINE_CPU, ENGINE_GPU } Engine;

typedef struct {
    Engine engine;
    bool check_races, check_sync, check_init; // memory is always checked
    bool leaks;
    bool strict;
    bool counts_instructions;
    bool keep_going; // a bad access is dropped and the launch goes on
    unsigned jobs;   // at least 1
    uint64_t seed;   // 0 is the plain schedule: everything in index order
    unsigned arch;   // the device that is presented: 90 for sm_90
    unsigned devices;

    // Which launches get every check: see report/selection.h.
    const char *kernels, *excluded_kernels; // a regular expression, or NULL
    uint64_t launch_skip, launch_count;     // a count of 0 means no limit
    bool application_only;                  // not those of child processes

    const char *capture_folder, *ptx_folder; // absolute, or NULL
    const char *trace;                       // see settings_read_trace; or NULL
    uint64_t timeout;                        // of each launch, in seconds; 0 for none
    bool shows_progress;
} Settings;

Settings settings_defaults(void);

// Read from the environment on first use; the defaults where no launcher set them. Tests may change
// the result while no launch runs.
Settings *settings(void);

// Puts `chosen` into the environment, for child processes.
void settings_export(const Settings *chosen);

// Reads "X", "X,Y" or "X,Y,Z", also in parentheses; what is left out becomes `otherwise`. Returns
// the rest of the text, or NULL if it starts with none of these.
const char *dim3_read(const char *text, uint32_t otherwise, Dim3 *result);

// Reads "BLOCK:THREAD".
bool settings_read_trace(const char *text, Dim3 *block, Dim3 *thread);
