// How the user's language spells what a report tells them to write.
#pragma once

#include "check/inquiry.h"
#include "check/object.h"

typedef struct {
    const char *block_barrier, *warp_barrier, *fence;
    const char *atomic, *wider_atomic;
    const char *shared_array;     // declaring one in a kernel
    const char *dynamic_size;     // where a launch gives the size of dynamic shared memory
    const char *dynamic_offset;   // how to start an array at a byte offset: text before the number
    const char *after_offset;     // and after it
    const char *allocate, *clear; // device memory
    const char *guard;            // against an overrun of an allocation; NULL for the advice for C
    bool is_host_cxx;             // as far as is known

    // What the language's runtime does in kernels. Either may be NULL.
    bool (*is_runtime_state)(const Inquiry *inquiry, const Object *object);
    void (*note_exit)(Witness *witness, Place place, ThreadId thread, unsigned thread_count);
} Dialect;

const Dialect *dialect_of(const PtxFunction *kernel);

// Whether the kernel is one of the client's own that is known to race, which only --strict reports.
bool dialect_races_by_design(const PtxFunction *kernel);

// Whether threads share the object without order by the runtime's design, so that no race counts.
bool dialect_is_runtime_state(const Inquiry *inquiry, const Object *object);
