// Reports of races between streams, and between a stream and the host.
#pragma once

#include "memory/allocation.h"

typedef enum {
    STREAM_LEGACY,
    STREAM_BLOCKING,
    STREAM_NON_BLOCKING,
    STREAM_GRAPH_BRANCH
} StreamKind;

// The part that a piece of asynchronous work has in a race.
typedef struct {
    const char *call;
    const HostStack *stack;
    StreamKind stream_kind;
    const PtxFunction *kernel;         // of a launch
    const PtxInstruction *instruction; // the access in it, if that is known
    bool writes;
    const char *verb; // if it neither "reads" nor "writes"
} Party;

// `later` was submitted after `earlier`.
void stream_race_report(Party later, Party earlier, const Allocation *allocation, uint64_t offset);

// The host's access was caught as it happened.
typedef struct {
    bool writes, is_in_callback;
    const HostStack *stack;
} HostAccess;

void stream_race_report_access(Party work, const Allocation *allocation, uint64_t offset,
                               HostAccess access);

// Some of the bytes from `first` to `end` were found changed.
void stream_race_report_change(Party work, const Allocation *allocation, uint64_t first,
                               uint64_t end, bool is_in_callback);
