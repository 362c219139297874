// Reports of the host's mistakes with memory. `allocation` is the one nearest to the address, or
// NULL.
#pragma once

#include "memory/allocation.h"

// At the current call.
void explain_invalid_free(const Allocation *allocation, uint64_t address);
void explain_bad_range(const Allocation *allocation, uint64_t address, uint64_t length,
                       bool is_written);
void explain_wrong_side(const Allocation *allocation, uint64_t address, const char *side);

// `length` bytes at `offset` are the first run of the copy's `total` undefined ones.
void explain_undefined_copy(const char *call, const HostStack *stack, const Allocation *allocation,
                            uint64_t offset, uint64_t length, uint64_t total);

// Host code touched an address that it has no access to.
void explain_host_access(const Allocation *allocation, uint64_t address, bool is_write,
                         const HostStack *stack);

// A copy or a fill finds its memory freed when its turn comes.
void explain_late_transfer(const char *call, const HostStack *stack, const Allocation *freed,
                           bool is_written);

void explain_leak(const Allocation *allocation);
