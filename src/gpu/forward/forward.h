// The library's calls go on to the real driver. A row names those that the engine takes part in.
#pragma once

#include "gpu/engine.h"

// A call that is under way. Only the low half of a word counts for a 32-bit argument.
typedef struct {
    unsigned entry;
    uint64_t *words;
    unsigned detail;   // from its row
    bool is_explained; // a failure needs no report of its own
} Request;

// `names` are separated by spaces, and serve their _ptsz and _ptds forms too.
typedef struct {
    const char *names;
    CUresult (*serve)(Request *request);
    unsigned detail;
} Interception;

// Each ends with a zeroed row.
extern const Interception context_interceptions[], copy_interceptions[], free_interceptions[],
    graph_interceptions[], launch_interceptions[], lookup_interceptions[], memory_interceptions[],
    module_interceptions[], stack_interceptions[], stream_interceptions[];

// Makes the call, with the words as they are now.
CUresult forward(const Request *request);

// Makes it again, with fewer shadows, if the device lacks memory. `size` is 0 if it is not known.
CUresult forward_with_room(const Request *request, uint64_t size);

// The stream in that word, with the null stream spelled out as the call means it.
CUstream request_stream(const Request *request, unsigned word);
CUstream request_default_stream(const Request *request);

// entry/driver_stubs.S jumps here from every exported name.
uint64_t call_dispatch(uint32_t entry, uint64_t *words, const void *return_address, void *unused);

// copies.c: these check the ranges of a graph's node, and make the call.
CUresult copies_set_copy_node(Request *request, const CUDA_MEMCPY3D *box);
CUresult copies_set_fill_node(Request *request, const CUDA_MEMSET_NODE_PARAMS *rows);

// launches.c: makes the call. The kernel counts as launched once, however often its graph runs.
CUresult launches_set_node(Request *request, void *function, Dim3 grid, Dim3 block);

// launches.c: explains an error that a kernel left behind, unless a check already has.
void launches_explain_fault(CUresult error);

// contexts.c: looks for leaks when the process ends.
void contexts_start(void);
