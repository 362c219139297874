// The memory that graphs allocate. Between a free and the next launch it counts as freed, but keeps
// its address. Functions that take an address do nothing for other memory.
#pragma once

#include "memory/allocation.h"

Allocation *graph_memory_at(uint64_t address); // or NULL

// Call it when an allocation or a free is submitted.
void graph_memory_set_launched(uint64_t address, bool is_launched);
bool graph_memory_is_launched(uint64_t address);

// Makes it ordinary memory that has not been freed.
void graph_memory_detach(Allocation *allocation);

// No graph is left to allocate it. It is freed, or becomes ordinary memory if it is in use.
void graph_memory_release(uint64_t address);

typedef struct {
    uint64_t bytes, most_bytes;
} GraphAccount;

GraphAccount *graph_memory_account(int device);
