// The rule for races between streams: two pieces of work that nothing orders touch one byte, one of
// them writes it, and not both are atomic. The order in which they happened to run plays no part.
#pragma once

#include "device/queue.h"

// Work that is over, and that later work or the host may still race with.
typedef struct {
    Stamp stamp;
    WorkKind kind;
    StreamKind stream_kind;
    const char *call;
    const HostStack *stack;
    PtxFunction *kernel; // of a launch
    uint64_t signature;  // equal for repeats of one piece of work
    Footprint *footprint;
} Deed;

// One side of a race.
typedef struct {
    const Deed *deed;
    const Touch *touch;
    TouchKind kind;
} Side;

// What it does to the byte at `offset`, for a report.
Party side_party(Side side, uint64_t offset);

// Reports the races of a finished task with earlier ones, and takes over its footprint.
void history_add(Task *task);

// Forgets what `clock` covers. All work from now on is ordered after that.
void history_prune(const WorkClock *clock);

void history_forget_module(const PtxModule *module);
bool history_is_empty(void);
