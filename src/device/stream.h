// Streams, and the order that they put work in.
#pragma once

#include "device/queue.h"

typedef LIST(struct Node *) Nodes;

typedef struct Stream {
    Handle handle;
    Context *context;
    StreamKind kind;
    int priority;
    WorkClock clock; // what its next work is ordered after
    CUlaunchAttributeValue attributes[CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN + 1]; // hints
    bool is_default;
    struct Capture *capture; // while its work goes into a graph
    Nodes frontier;          // then: what the next node depends on
} Stream;

enum { GREATEST_PRIORITY = -5 };

void stream_set_priority(Stream *stream, int priority); // to the nearest that there is

Stream *stream_new(Context *context, StreamKind kind, int priority);
CUresult stream_destroy(Stream *stream);
void streams_destroy(Context *context);

// Also knows the names of the default streams.
CUresult stream_resolve(Handle handle, Stream **stream);
Stream *stream_default(void);

// Adds the order that the legacy stream imposes, and returns the clock for the stream's next work.
// Call stream_advance after changing it.
WorkClock *stream_begin(Stream *stream);
void stream_advance(Stream *stream);

// Submits work that is ordered after `clock`, and advances the clock. Takes over the work.
void submit_after(WorkClock *clock, Context *context, StreamKind kind, Work work);

// Both take over the work. The second returns when it is over.
CUresult stream_submit(Stream *stream, Work work);
CUresult stream_submit_and_wait(Stream *stream, Work work);

CUresult stream_synchronize(Stream *stream);
CUresult stream_query(Stream *stream);
