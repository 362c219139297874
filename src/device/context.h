// Contexts: each holds a device's streams, memory and limits, and the error that a kernel left.
#pragma once

#include "device/handle.h"
#include "device/model.h"
#include "device/order.h"
#include "memory/allocation.h"

typedef struct Context {
    Handle handle;
    uint64_t id; // a primary context gets a new one when it is reset
    int device;
    unsigned flags;
    bool is_primary, is_active;
    unsigned references;         // to a primary context
    bool is_retained_by_runtime; // which takes one of them, and never gives it back
    CUresult sticky_error;
    bool has_lost_work; // for lack of memory; launches are skipped until a wait has returned that
    size_t limits[CU_LIMIT_MAX];
    Heap heap;
    int cache_preference;
    uint32_t peers; // a bit for each device whose memory it may use
    Handle legacy_stream;
    WorkClock blocking_work, all_work; // of the streams that wait for the legacy stream, and of all
} Context;

// The runtime does this by itself, the driver's caller by cuInit.
CUresult device_initialize(void);
bool device_is_initialized(void);
int device_count(void);
bool device_exists(int device);

// A context's memory is never freed, so work and allocations may point to it.
Context *context_new(int device, unsigned flags);
Context *context_primary(int device);

// A mistake inside a host function, which would wait for itself.
CUresult context_check_not_in_callback(void);

// Waits for its work and destroys all that it holds. A primary context can be used again.
CUresult context_destroy(Context *context);

// The top of the calling thread's stack, or NULL.
Context *context_current(void);
CUresult context_push(Context *context);
CUresult context_push_for(int device, Context *preferred); // or else the device's primary one
void context_pop(void);
void context_set_current(Context *context); // NULL pops

// Makes sure that the calling thread has a working context, which the runtime provides by itself.
CUresult context_require(void);

// The error that a kernel left, if any. The program then sees what kernels have printed, too.
CUresult context_fault(const Context *context);

CUresult context_synchronize(Context *context);

// What a wait for its work returns. Unlike a kernel's fault, a lack of memory is returned once.
CUresult context_take_error(Context *context);
