// The CPU engine: runs one launch at a time on a pool of threads, with every check.
#pragma once

#include "memory/footprint.h"
#include "ptx/kernel.h"

// A launch whose configuration is valid. The module's variables have their addresses.
typedef struct {
    PtxFunction *kernel;
    Dim3 grid, block,
        cluster; // the grid is counted in blocks; the cluster is 1,1,1 if there is none
    uint32_t dynamic_shared_size;
    const uint8_t *arguments; // kernel->parameter_size bytes
    bool is_cooperative;
    bool is_child;      // device code asked for it, so --timeout counts from the host's launch on
    bool is_unselected; // it gets memory checks only, and counts as unchecked
    uint32_t multiprocessors;
    uint32_t resident_blocks; // how many of these blocks the presented device holds at once
    Heap *heap;               // for malloc in device code; NULL for none
    uint64_t heap_limit;
    unsigned most_rounds; // of the scheduler, after which the launch is given up; 0 for no limit
    const HostStack *launched;
    Footprint *footprint; // NULL if nobody needs one

    // Asked when every thread waits, to tell a deadlock from a wait for somebody else. May be NULL.
    bool (*host_is_waiting)(void);  // a host thread is blocked until this launch ends
    bool (*other_work_waits)(void); // work that a GPU could run meanwhile is queued behind it

    const uint32_t *only_clusters; // if there are any, the others are left out
    uint32_t only_cluster_count;
    void (*will_access)(const Allocation *allocation); // may be NULL, and called again and again
} Launch;

// How a launch ended, in the terms of the error that a GPU would give. All but the first have been
// reported.
typedef enum {
    LAUNCH_FINISHED,
    LAUNCH_ILLEGAL_ADDRESS,
    LAUNCH_MISALIGNED_ADDRESS,
    LAUNCH_ILLEGAL_INSTRUCTION,
    LAUNCH_ASSERTED,
    LAUNCH_TRAPPED,
    LAUNCH_DEADLOCKED,
    LAUNCH_UNSUPPORTED,
    LAUNCH_OUT_OF_MEMORY, // for the engine's own state
} LaunchOutcome;

// Runs on the calling thread and the pool, and returns when the launch is over. It counts the
// launch as checked or unchecked.
LaunchOutcome cpu_run(const Launch *launch);

// Writes what kernels have printed to standard output. CUDA does that when the host synchronizes.
void cpu_flush_output(void);

// Drops what was decoded from a module that is about to be freed.
void cpu_forget(PtxModule *module);

// In the child of a fork, where the pool's threads do not exist.
void cpu_after_fork(void);
