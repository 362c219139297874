// Checks a launch's configuration and packs its arguments.
#pragma once

#include "device/module.h"
#include "device/stream.h"

typedef struct {
    Kernel *kernel;
    Dim3 grid, block;
    size_t dynamic_shared_size;
    void **arguments; // a pointer to each, or:
    void **extra;     // the driver's list that names a packed buffer
    Dim3 cluster;     // zero if the launch asks for none
    bool is_cooperative;
    Handle event; // that an attribute asks to have recorded
} LaunchRequest;

void launch_add_attributes(LaunchRequest *request, const CUlaunchAttribute *attributes,
                           size_t count);

CUresult launch_prepare(Work *work, const LaunchRequest *request);

// Whether the kernel of prepared work is still there.
bool launch_is_loaded(const Work *work);

// Call for each run of prepared work, just before it is submitted.
void launch_count(Work *work);

CUresult launch_submit(const LaunchRequest *request, Stream *stream);
