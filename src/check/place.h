// Places in a kernel: an instruction with the calls that led to it, numbered so that shadow state
// can name one in a few bits.
#pragma once

#include <pthread.h>

#include "base/list.h"
#include "base/map.h"
#include "ptx/kernel.h"
#include "report/finding.h"

enum { PLACE_BITS = 21 };

typedef uint32_t Place; // a path's `first_place` plus the instruction's index

typedef struct CallPath {
    const PtxFunction *function;
    const struct CallPath *caller; // NULL for the kernel, and where the callers are not kept
    const PtxInstruction *call;
    Place first_place;
    unsigned depth;
} CallPath;

typedef struct {
    pthread_mutex_t lock;
    LIST(CallPath *) paths; // by first place; the kernel's own comes first
    Map known;
    Place next_place;
} Places;

// False if the kernel has more instructions than there are places.
bool places_init(Places *places, const PtxKernel *kernel);
void places_release(Places *places);

// The path that `call` adds to `caller`. Deep recursion, and calls beyond what the numbers can tell
// apart, give a path without callers. Safe under threads, like all that follow.
const CallPath *places_enter(Places *places, const CallPath *caller, Place call,
                             const PtxFunction *callee);

const CallPath *places_path(Places *places, Place place);
const PtxInstruction *places_instruction(Places *places, Place place);

// A site with the place's whole stack.
Site *places_describe(Places *places, Finding *finding, const char *role, Place place);
