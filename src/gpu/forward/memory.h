// What the end of a context means for managed and pinned memory.
#pragma once

#include <stdint.h>

void memory_leave(uint64_t context);
