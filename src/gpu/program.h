// The rewritten form of an image, and its kernels. Equal images share one program, which lasts as
// long as the process does: findings may name its instructions at any time. Safe under threads.
#pragma once

#include <cuda.h>

#include "gpu/rewrite/rewrite.h"
#include "image/image.h"

typedef struct Program Program;

typedef struct {
    const char *name;
    Program *program; // NULL if it runs unchecked
    const char *why_unchecked;
    PtxFunction *function;
    const char *caveat;  // on how it is checked, to follow its name; or NULL
    bool is_announced;   // as unchecked, or with its caveat
    bool defines_unseen; // it writes global memory in ways that the init check does not follow
    bool has_open_depth, uses_heap; // see Traits
    // Its latest launch. The stack is NULL if launches from two places may be running.
    uint64_t launch_number, period;
    const HostStack *launched;
} GpuKernel;

struct Program {
    PtxModule *ptx;
    Rewritten rewritten;
    Places places;
    uint64_t hash;
    uint32_t key;
    unsigned checks;    // beside the memory check
    GpuKernel *kernels; // by the index of their function
};

// NULL, with the reason in `error`, if the image's PTX cannot be read.
Program *program_for(const Image *image, Region region, unsigned checks, PtxError *error);

// The texts again, with those limits. The probes are the same. Release the result.
Rewritten program_limit(const Program *program, Region region, const RegisterLimit *limits,
                        size_t count);

// `number` is as in Question. NULL if it is none.
const Probe *program_find_probe(uint64_t number, Program **program);
const Probe *program_probe(const Program *program, uint64_t index); // or NULL
Place program_place(const Program *program, const PtxInstruction *instruction);

void program_note_launch(GpuKernel *kernel, const HostStack *stack);
void program_note_wait(CUstream stream); // of the host; NULL if it was for all streams

bool program_reaches(PtxFunction *kernel, const PtxFunction *function);

// A copy of the kernel that a thread in `function` most likely belongs to.
GpuKernel program_running_kernel(const Program *program, const PtxFunction *function);
