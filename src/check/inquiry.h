// What the checks of one launch share: how to name its threads and places, and which findings it
// has made, so that a repeat costs only a count.
#pragma once

#include "check/describe.h"
#include "check/place.h"

// Blocks are numbered cluster by cluster, and threads with x running fastest.
typedef struct {
    uint32_t block, thread;
} ThreadId;

enum { BLOCK_BITS = 27 };

typedef struct {
    const PtxFunction *kernel;
    Dim3 grid, block, cluster;
    const uint8_t *arguments;
    const HostStack *launched;
    Places *places;
    bool races_by_design; // see dialect.h
    pthread_mutex_t lock;
    Map findings; // of Repeat
} Inquiry;

// One worker's part in an inquiry. It is not shared between threads.
typedef struct {
    Inquiry *inquiry;
    Map repeats; // of Repeat
    uint64_t newest_key;
    HostRanges host; // for describe_host_address_again
} Witness;

Dim3 inquiry_block_index(const Inquiry *inquiry, uint32_t block);

// Reports the repeats, after every witness has left.
void inquiry_close(Inquiry *inquiry);
void witness_leave(Witness *witness);

// Counts `count` occurrences of a finding that `kind` and two numbers, usually places, identify.
// Returns a new finding if it is the launch's first of these, to be filled in and submitted.
Finding *witness_notice(Witness *witness, FindingKind kind, uint32_t first, uint32_t second,
                        unsigned count);
void witness_submit(Witness *witness, Finding *finding);

Site *witness_site(const Witness *witness, Finding *finding, const char *role, Place place,
                   ThreadId thread);
