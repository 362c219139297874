// The memory that the host allocates and frees: device, pitched, managed, pinned and registered.
#pragma once

#include "device/pool.h"
#include "device/stream.h"

// What the device layer knows of an allocation. Heap blocks and reserved ranges have none.
typedef struct AllocationOwner {
    Context *context;
    unsigned flags;
    Handle pool;
    bool syncs_operations;     // copies and fills without a stream return only when they are over
    bool belongs_to_graph;     // every launch of the graph allocates it anew, at one address
    bool is_launched;          // then: a launch has allocated it, and no free has been submitted
    struct PageAdvice *advice; // on managed memory, or NULL
} Owner;

// In the current context. NULL if the device is full.
Allocation *buffer_new(AllocationKind kind, uint64_t size, unsigned flags);

// A size of 0 gives the address 0, or a mistake for the driver's device memory.
CUresult buffer_allocate(uint64_t *address, uint64_t size, AllocationKind kind, unsigned flags);
CUresult buffer_allocate_pitched(uint64_t *address, size_t *pitch, size_t width, size_t rows);
CUresult buffer_allocate_in_stream(uint64_t *address, uint64_t size, Pool *pool, Stream *stream);
CUresult buffer_register(void *bytes, uint64_t size, unsigned flags);

// These three wait for the device, as a GPU's do.
CUresult buffer_free(uint64_t address);
CUresult buffer_free_host(uint64_t address);
CUresult buffer_unregister(uint64_t address);

CUresult buffer_free_in_stream(uint64_t address, Stream *stream);

// Frees it without any check or wait.
void buffer_finish_free(Allocation *allocation, const HostStack *stack);
void buffers_free(Context *context);

// The allocation that holds `address`, unless the host has freed it; or NULL.
Allocation *buffer_at(uint64_t address);

bool buffers_are_host_visible(void); // whether any is
uint64_t buffers_size(int device);
void buffers_report_leaks(void);
