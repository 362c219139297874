// What the calls about graphs and about their nodes share.
#pragma once

#include "api/call.h"
#include "device/graph.h"

// The caller frees the list, also after a failure.
CUresult nodes_resolve(Nodes *nodes, const Graph *graph, const Handle *handles, size_t count);

// Without an array, only counts.
CUresult nodes_give(const Nodes *nodes, Handle *handles, size_t *count);

// The node of an executable graph that was copied from `original`.
CUresult node_in_executable(Node **node, const Graph *executable, Handle original);
