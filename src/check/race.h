// The race check (PTX ISA 8.7.1). Each 128-byte line of memory logs the accesses of the current
// generation: a launch for global memory, the time between two barriers for shared memory.
#pragma once

#include "base/run.h"
#include "check/object.h"
#include "check/record.h"

typedef union Line Line;
enum { LINE_STATE_BYTES = 64, GENERATION_BITS = 28 };

// The state of one memory. Zeroed lines are empty in every generation but 0.
typedef struct {
    Line *lines;
    uint32_t generation;
    Scope span;         // the threads that can reach it; only the device's run on several workers
    Arena *arena;       // for long logs; may be reset when the generation ends
    Allocation *holder; // unless NULL, it holds them instead
    Distance crowd;     // once accesses this far apart are logged, more add nothing
    uint32_t horizon;   // accesses of block `owner` before this time can no longer race
    uint32_t owner;
} Shadow;

// One warp's access to one object.
typedef struct {
    Witness *witness;
    const WarpOrder *warp;
    const Knowledge *issued; // for an asynchronous access: what its threads knew when they began it
    const Shadow *shadow;
    const Object *object;
    uint64_t object_offset; // where the object starts in the shadow's memory
    unsigned size;          // at most a line; every address is a multiple of it
    Record record;          // all but where it lies
} Access;

// The lines of an allocation, mapped on first use; NULL if there is no memory for them. Its first
// byte lies at offset `address % LINE_BYTES`.
Line *race_lines_of(Allocation *allocation);

// A race between `access`, by `lane`, and `earlier`, by `earlier_lane`.
typedef struct {
    const Access *access;
    const Record *earlier;
    unsigned lane, earlier_lane;
    uint64_t offset; // in the shadow's memory
    bool same_value;
} Race;

void race_report(const Race *race);
