// One piece of asynchronous work, as a stream or a graph holds it.
#pragma once

#include "cpu/cpu.h"
#include "device/context.h"

// A box of bytes: `depth` slices of `height` rows of `width` bytes.
typedef struct {
    uint64_t width, height, depth;
} Extent;

// Where a box starts, and the distances between its rows and between its slices.
typedef struct {
    uint64_t address, pitch, slice_pitch;
} Place;

typedef struct {
    Place to, from;
    Extent extent;
} Copy;

typedef struct {
    Place to;
    Extent extent;
    uint32_t value;
    unsigned element_size; // 1, 2 or 4
} Fill;

typedef struct {
    CUhostFn function; // or:
    CUstreamCallback with_status;
    Handle stream;
    void *argument;
} Callback;

// When an event was reached. The event and the work that sets it each hold a reference.
typedef struct {
    unsigned references;
    double seconds;
} Moment;

typedef enum {
    WORK_NOTHING,
    WORK_LAUNCH,
    WORK_COPY,
    WORK_FILL,
    WORK_CALLBACK,
    WORK_MARK,
    WORK_ALLOCATE, // only orders: the memory exists already
    WORK_FREE,
} WorkKind;

typedef struct Work {
    WorkKind kind;
    const char *call; // the CUDA call that asked for it
    const HostStack *stack;
    uint8_t *bytes; // owned: a launch's arguments, or a copy's staged source
    size_t byte_count;
    Handle kernel; // of a launch
    union {
        Launch launch;
        Copy copy;
        Fill fill;
        Callback callback;
        Moment *moment;
        uint64_t address; // of what is allocated or freed
    };
} Work;

// Work of the current call.
Work work_new(WorkKind kind);
Work work_duplicate(const Work *work); // not of a mark or a staged copy
void work_release(Work *work);
void moment_release(Moment *moment);

// Carries it out, adds what it touched to the footprint, if there is one, and returns the error
// that it leaves in its context. The device need not be locked, except for marks and frees.
CUresult work_run(const Work *work, Footprint *footprint, CUresult error_so_far);
