// Which work is ordered before which, as vector clocks. Work is numbered in the order of submission
// and strung on timelines: each piece is ordered after all earlier ones on its timeline. A timeline
// belongs to no stream, so there are only as many as there were pieces unordered at one time.
#pragma once

#include "base/list.h"

typedef struct {
    uint32_t timeline;
    uint64_t serial; // from 1
} Stamp;

// For each timeline, the serial number of the last work that is known to be over. A zeroed clock
// knows of nothing.
typedef LIST(uint64_t) Clock;

void clock_join(Clock *clock, const Clock *other);
void clock_assign(Clock *clock, const Clock *other);
uint64_t clock_latest(const Clock *clock);

static inline bool clock_covers(const Clock *clock, Stamp stamp)
{
    return stamp.timeline < clock->count && clock->items[stamp.timeline] >= stamp.serial;
}

// What the host has waited for. All host threads share it, since their joins and locks are unseen.
Clock *order_host(void);

// Numbers new work that follows `clock` and the host, and advances the clock to it.
Stamp order_stamp(Clock *clock);
