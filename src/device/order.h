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
typedef LIST(uint64_t) WorkClock;

void work_clock_join(WorkClock *clock, const WorkClock *other);
void work_clock_assign(WorkClock *clock, const WorkClock *other);
uint64_t work_clock_latest(const WorkClock *clock);

static inline bool work_clock_covers(const WorkClock *clock, Stamp stamp)
{
    return stamp.timeline < clock->count && clock->items[stamp.timeline] >= stamp.serial;
}

// What the host has waited for. All host threads share it, since their joins and locks are unseen.
WorkClock *order_host(void);

// Numbers new work that follows `clock` and the host, and advances the clock to it.
Stamp order_stamp(WorkClock *clock);
