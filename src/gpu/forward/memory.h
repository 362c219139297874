// The engine's knowledge of memory that stays the driver's.
#pragma once

#include <stdint.h>

void memory_forget_foreign(uint64_t address, uint64_t size);

// Kernels ask again about everything outside the region.
void memory_clear_known_ranges(void);
