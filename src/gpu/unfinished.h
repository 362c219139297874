// A launch counts as checked once the host has waited for work after it. One that the process does
// not live to see end counts as unchecked. Safe under threads.
#pragma once

#include <cuda.h>

// In the current context. `stream` is NULL for a graph's node, which counts at once.
void unfinished_add_launch(CUstream stream);
void unfinished_add_graph(CUstream stream);

void unfinished_record_event(CUevent event, CUstream stream);

// The host has waited for it. What that stream has waited for in others is not followed.
void unfinished_settle_stream(CUstream stream);
void unfinished_settle_event(CUevent event);

// The host has waited for all, or a launch has been ended, or a context has.
void unfinished_settle(void);
