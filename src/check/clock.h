// Vector clocks: how much of other threads' work is known to be done.
//
// Each block counts its own time. A clock maps a thread to a time of that thread's block, and
// covers the accesses that the thread made before it. Clocks never change, and share most of their
// structure with the clocks that they were joined from, so a chain of n blocks costs n log n, not n
// squared. NULL is the empty clock. Threads may share them.
#pragma once

#include "base/lanes.h"

typedef struct Clock Clock;

// These return a reference that the caller owns, and leave their arguments' references alone.
Clock *clock_of_block(uint32_t block, uint32_t time);
Clock *clock_of_warp(uint32_t block, unsigned warp, const uint32_t times[WARP_SIZE]);
Clock *clock_join(Clock *a, Clock *b);

Clock *clock_retain(Clock *clock, unsigned references);
void clock_release(Clock *clock, unsigned references);

// Replaces `*clock` with its join with `other`. The second form takes over the reference to
// `other`.
void clock_add(Clock **clock, Clock *other);
void clock_absorb(Clock **clock, Clock *other);

// The clock covers that thread's accesses before the result.
uint32_t clock_time(const Clock *clock, uint32_t block, unsigned warp, unsigned lane);

// Those of `lanes` whose accesses at `time` the clock covers.
LaneMask clock_covers(const Clock *clock, uint32_t block, unsigned warp, LaneMask lanes,
                      uint32_t time);
