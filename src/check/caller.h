// The CUDA call that this thread is in, and the ways in which it can fail.
#pragma once

#include <cuda.h>

#include "report/finding.h"

typedef struct {
    const char *name;
    unsigned runtime;       // the major version of the runtime that was called; 0 for the driver
    bool per_thread_stream; // stream 0 means the thread's own stream
    const void *return_address;
    const HostStack *stack; // see caller_stack
} Caller;

Caller *caller(void);
const HostStack *caller_stack(void);

// The driver and the runtime number their errors alike, and the runtime has some of its own.
enum {
    RUNTIME_INVALID_CONFIGURATION = 9,
    RUNTIME_INVALID_PITCH = 12,
    RUNTIME_INVALID_SYMBOL = 13,
    RUNTIME_INVALID_DIRECTION = 21,
    RUNTIME_MISSING_CONFIGURATION = 52,
    RUNTIME_INVALID_DEVICE_FUNCTION = 98,
};

static inline CUresult runtime_or_driver(int runtime_error, CUresult driver_error)
{
    return caller()->runtime ? (CUresult)runtime_error : driver_error;
}

// NULL for a number that is no error of that API.
const char *error_name(int error, bool of_runtime);

// Reports an api-error at the call and returns `error`. Failed queries and the like are no
// mistakes: they only return their error.
CUresult mistake(CUresult error, const char *help, const char *format, ...) PRINTF_LIKE(3, 4);

CUresult check_flags(unsigned flags, unsigned known);

// Reports that this call cannot be served with `feature`, and returns "not supported".
CUresult unsupported_with(const char *feature);

// Reports that warpsan has no memory to do what the text says, and returns "out of memory".
CUresult no_memory_to(const char *format, ...) PRINTF_LIKE(1, 2);

// Returns from the calling function if the step fails.
#define TRY(step)                        \
    do {                                 \
        CUresult step_result = (step);   \
        if (step_result != CUDA_SUCCESS) \
            return step_result;          \
    } while (0)
