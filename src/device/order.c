// Vector clocks, and the choice of a timeline for new work.
#include "device/order.h"

static WorkClock host;
static WorkClock tips; // the last work on each timeline
static uint64_t last_serial;

static void raise_to(WorkClock *clock, Stamp stamp)
{
    while (clock->count <= stamp.timeline)
        LIST_ADD(clock, 0);
    clock->items[stamp.timeline] = GREATER(clock->items[stamp.timeline], stamp.serial);
}

void work_clock_join(WorkClock *clock, const WorkClock *other)
{
    for (uint32_t timeline = 0; timeline < other->count; timeline++)
        raise_to(clock, (Stamp){timeline, other->items[timeline]});
}

void work_clock_assign(WorkClock *clock, const WorkClock *other)
{
    clock->count = 0;
    work_clock_join(clock, other);
}

uint64_t work_clock_latest(const WorkClock *clock)
{
    uint64_t latest = 0;
    for (size_t timeline = 0; timeline < clock->count; timeline++)
        latest = GREATER(latest, clock->items[timeline]);
    return latest;
}

WorkClock *order_host(void)
{
    return &host;
}

// Of the timelines that the work can continue, the most recent is the one of its own stream.
static uint32_t choose_timeline(const WorkClock *clock)
{
    uint32_t best = (uint32_t)tips.count;
    for (uint32_t timeline = 0; timeline < tips.count; timeline++) {
        Stamp tip = {timeline, tips.items[timeline]};
        if (work_clock_covers(clock, tip) && (best == tips.count || tip.serial > tips.items[best]))
            best = timeline;
    }
    return best;
}

Stamp order_stamp(WorkClock *clock)
{
    work_clock_join(clock, &host);
    Stamp stamp = {choose_timeline(clock), ++last_serial};
    raise_to(clock, stamp);
    raise_to(&tips, stamp);
    return stamp;
}
