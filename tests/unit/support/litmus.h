// Random small kernels that pass data between threads, rightly or with one of the usual mistakes.
//
// All threads go through one list of steps, and each step names the threads that take it. Only the
// first lanes of each warp, the actors, touch memory. Every store writes a value of its own, and
// every strong read logs what it saw, so the log tells how the run went.
#pragma once

#include <stdio.h>

#include "base/base.h"

enum {
    LITMUS_LANES = 4,
    LITMUS_WARPS = 3,
    LITMUS_BLOCKS = 4,
    LITMUS_ACTORS = LITMUS_BLOCKS * LITMUS_WARPS * LITMUS_LANES,
    LITMUS_STEPS = 96,
    LITMUS_BYTES = 256,        // of global memory, and of each block's shared memory
    LITMUS_FLAG_BYTES = 96,    // these come first, and only they see strong accesses
    LITMUS_REDUCTION_BIT = 24, // each reduction sets a bit of its own, from this one up
    LITMUS_FIRST_LINE = 5,     // step n is on PTX line LITMUS_FIRST_LINE + n
};

typedef uint64_t Actors; // a bit each

typedef enum {
    STEP_LOAD,
    STEP_STORE,
    STEP_WAIT, // loads until the word is not zero
    STEP_EXCHANGE,
    STEP_REDUCE,
    STEP_FENCE,
    STEP_WARP_BARRIER,
    STEP_BLOCK_BARRIER,
    STEP_NAMED_BARRIER,
    STEP_CLUSTER_BARRIER,
    STEP_EXIT,
} StepKind;

typedef enum { FOR_BLOCK, FOR_CLUSTER, FOR_DEVICE, FOR_SYSTEM } Reach;

typedef struct {
    StepKind kind;
    Actors actors;
    Actors leavers; // those that arrive at a named barrier without waiting
    bool is_shared, is_strong, is_volatile, acquires, releases;
    Reach reach;
    unsigned offset, stride, size; // lane n accesses `offset + n * stride`
    unsigned number;               // of a named barrier, or a reduction's bit
} Step;

typedef struct {
    unsigned blocks, warps, cluster;
    unsigned count;
    Step steps[LITMUS_STEPS];
} Litmus;

typedef struct {
    uint32_t value, tries;
} Reading;

typedef Reading LitmusLog[LITMUS_STEPS + 1][LITMUS_ACTORS]; // the last row takes the plain loads

static inline unsigned actor_lane(unsigned actor)
{
    return actor % LITMUS_LANES;
}

static inline unsigned actor_warp(unsigned actor) // counted through all blocks
{
    return actor / LITMUS_LANES;
}

static inline unsigned actor_block(unsigned actor)
{
    return actor_warp(actor) / LITMUS_WARPS;
}

static inline Actors only(unsigned actor)
{
    return UINT64_C(1) << actor;
}

static inline uint32_t litmus_value(unsigned step, unsigned actor)
{
    return 1 + step * LITMUS_ACTORS + actor;
}

void litmus_invent(Litmus *litmus, uint64_t seed);

// The kernel `k(memory, log)`. Its last warp has only the actors' lanes.
void litmus_print(FILE *out, const Litmus *litmus);
