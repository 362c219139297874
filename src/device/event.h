// Events: a point in a stream that other streams and the host can wait for.
#pragma once

#include "device/stream.h"

typedef struct {
    Handle handle;
    Context *context;
    unsigned flags;
    bool is_recorded;
    WorkClock clock;
    Moment *moment;   // NULL unless it is recorded and timed
    uint64_t capture; // the id of the capture that it was last recorded in, or 0
    Nodes frontier;   // then: the nodes that it stands for
} Event;

CUresult event_create(Handle *handle, unsigned flags);
CUresult event_destroy(Event *event);
void events_destroy(Context *context);

CUresult event_record(Event *event, Stream *stream, unsigned flags);
CUresult event_await_in_stream(Stream *stream, Event *event, unsigned flags);

// Records it at the point that `clock` stands for. The queue has to be started afterwards.
void event_record_after(Event *event, WorkClock *clock);

CUresult event_synchronize(Event *event);
CUresult event_query(Event *event);
CUresult event_elapsed_time(float *milliseconds, Event *start, Event *end);
