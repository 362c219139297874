// Stream capture: work that is submitted to a capturing stream becomes a node of a graph.
#pragma once

#include "device/event.h"
#include "device/graph.h"

typedef struct Capture {
    uint64_t id;
    Graph *graph;
    Stream *origin;
    LIST(Stream *) streams;
    Arena answers; // to questions about it
    CUstreamCaptureMode mode;
    const void *thread; // that began it
    bool owns_graph;
    bool is_invalidated;
} Capture;

// `graph` is NULL for a new one.
CUresult capture_begin(Stream *stream, Graph *graph, const Nodes *dependencies,
                       CUstreamCaptureMode mode);
CUresult capture_end(Stream *stream, Handle *graph);

// Before a stream is destroyed, whether or not it is capturing.
void capture_leave(Stream *stream);

// These take over what they are given.
CUresult capture_work(Stream *stream, Work work);
CUresult capture_action(Stream *stream, Action action);

// An external record or wait becomes a node; any other makes edges.
CUresult capture_record(Stream *stream, Event *event, bool is_external);
CUresult capture_await(Stream *stream, Event *event, bool is_external);

// The legacy stream cannot be used while a stream that it would wait for is capturing.
bool capture_blocks_stream(const Stream *stream);
CUresult capture_check_implicit_order(const Stream *stream);

// Whether the stream would take work now, to be run or captured.
CUresult capture_check_submission(const Stream *stream);

// Calls that may wait for the device are forbidden during a capture, unless its mode or the calling
// thread's allows them.
CUstreamCaptureMode *capture_thread_mode(void);
CUresult capture_check_unsafe(void);

// An event that was last recorded in a capture cannot be asked or waited for outside it.
CUresult capture_check_event(const Event *event);

// Nor can the host wait for a capturing stream, or for a context that has one.
CUresult capture_check_wait(const Stream *stream);
CUresult capture_check_context_wait(const Context *context);

// A graph cannot lose nodes while a capture adds to it.
CUresult capture_check_graph(const Graph *graph);

// A graph may still go with the one that it is part of. Any capture into it is invalid then.
void capture_forget_graph(const Graph *graph);
