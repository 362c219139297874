// Everything that one kernel can reach: its functions, and where its shared variables lie.
#pragma once

#include "ptx/module.h"

typedef struct {
    const PtxVariable *variable;
    uint32_t offset; // in the block's shared memory
} PtxSharedVariable;

typedef struct {
    PtxFunction **functions; // the kernel first; all that are defined are parsed
    uint32_t function_count;
    PtxSharedVariable *shared; // static ones by offset, then the dynamic ones
    uint32_t shared_count;
    uint32_t static_shared_size;
    uint32_t dynamic_shared_offset; // where every dynamic array starts
    uint32_t local_size;            // of the kernel's own frame
} PtxKernel;

// Computed once and owned by the module. With an indirect call, every function whose address the
// module takes counts as reached. NULL, with `error` set, if a body does not parse. Safe under
// threads.
const PtxKernel *ptx_kernel(PtxFunction *kernel, PtxError *error);
