// Finds the allocations that a replay has put back at their old addresses, which need not lie in
// any territory. They are all added before the first launch, by ascending address.
#pragma once

#include "memory/allocation.h"

// Stray addresses in [reach_start, reach_end) count as the allocation's own.
void restored_add(Allocation *allocation, uint64_t reach_start, uint64_t reach_end);

Allocation *restored_near(uint64_t address); // or NULL
