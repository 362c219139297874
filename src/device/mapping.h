// The driver's virtual memory calls. A reserved range is one allocation, and physical memory is
// shared pages that are mapped into its contents.
#pragma once

#include "device/handle.h"

enum { MAPPING_GRANULARITY = 2 << 20 };

CUresult mapping_reserve(uint64_t *address, size_t size, size_t alignment);
CUresult mapping_unreserve(uint64_t address, size_t size);

CUresult mapping_create(Handle *handle, size_t size, const CUmemAllocationProp *properties);
CUresult mapping_release(Handle handle);
CUresult mapping_get_properties(CUmemAllocationProp *properties, Handle handle);

CUresult mapping_map(uint64_t address, size_t size, size_t offset, Handle handle);
CUresult mapping_unmap(uint64_t address, size_t size);

// A mistake unless the whole range is mapped.
CUresult mapping_check(uint64_t address, size_t size);
