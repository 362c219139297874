// Work that kernels ask for: launches, copies and fills (CUDA Dynamic Parallelism). A kernel cannot
// wait for it, so it all runs after the launch that asked for it has ended.
#pragma once

#include "base/list.h"
#include "cpu/cpu.h"

// The engine serves the functions whose names start so, even if the program links their code.
#define DEVICE_RUNTIME_PREFIX "__cudaCDP2"

typedef struct {
    PtxFunction *kernel; // NULL for a copy or a fill
    Dim3 grid, block;
    uint32_t dynamic_shared_size;
    uint8_t *arguments;      // to be freed
    uint64_t to, from, size; // a fill has no `from`
    uint8_t value;
    bool is_tail; // it comes after all else that its parent asked for
} Child;

typedef LIST(Child) Children;

// What the last launch asked for, in the order of the requests. The caller frees the list.
Children cpu_take_children(void);
