// The bytes that one piece of asynchronous work read and wrote, for finding races between streams.
#pragma once

#include "memory/allocation.h"

// Atomic stands for any strong access at device scope or wider: two of those do not race.
typedef enum { TOUCH_READ, TOUCH_WRITE, TOUCH_ATOMIC_READ, TOUCH_ATOMIC_WRITE, TOUCH_KINDS } TouchKind;

typedef struct Footprint Footprint;

// Whether the work's accesses to this allocation have to be recorded.
bool footprint_wants(const Footprint *footprint, const Allocation *allocation);

// The set to add offsets to, which lasts as long as the footprint. Safe under threads.
ByteSet *footprint_bytes(Footprint *footprint, Allocation *allocation, TouchKind kind);

// Says that `instruction` made some of those accesses, all within [first, end), so that a report
// can name a line. Safe under threads.
void footprint_attribute(Footprint *footprint, Allocation *allocation, TouchKind kind,
                         const PtxInstruction *instruction, uint64_t first, uint64_t end);
