// Device memory in the region, where every allocation has unmapped space around it. Call
// engine_enter first.
#pragma once

#include "gpu/engine.h"
#include "gpu/records.h"

// Gives the address 0 if the region has no room.
CUresult buffers_allocate(uint64_t *address, uint64_t size, uint64_t context);

// For a copy of a live record. No work may be using the memory.
void buffers_release(const Record *record, const HostStack *stack);

// Gives kernels a heap, with the limit of the current context, which it ends with.
CUresult buffers_provide_heap(uint64_t context);

// Frees what the context held, without a context to work in.
void buffers_leave(uint64_t context);

// Tells kernels what buffers_leave could not.
CUresult buffers_catch_up(void);
