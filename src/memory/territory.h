// Divides the region into territories, in tiers from few and huge to many and small.
// Callers take turns, except that the lookups are safe at any time.
#pragma once

#include <stdatomic.h>

#include "base/base.h"

typedef struct Territory {
    _Atomic(struct AllocationRecord *) newest; // of the allocations that have been here
    uint64_t drift;                            // how far the next one lies from where the first did
    struct Territory *next;                    // among the vacant ones
} Territory;

// A queue.
typedef struct {
    Territory *oldest, *newest;
} Territories;

static inline void territories_add(Territories *queue, Territory *territory)
{
    territory->next = NULL;
    *(queue->oldest ? &queue->newest->next : &queue->oldest) = territory;
    queue->newest = territory;
}

static inline Territory *territories_take(Territories *queue)
{
    Territory *oldest = queue->oldest;
    queue->oldest = oldest->next;
    return oldest;
}

typedef enum { TIER_HUGE, TIER_LARGE, TIER_MEDIUM, TIER_SMALL, TIER_COUNT } Tier;

// A territory of the tier `best` or the largest after it that has one left, and in `address` the
// place for the object. Each new object in a territory lies beyond the one before, as long as
// there is room, so a stale pointer stays stale. NULL if there is none.
Territory *territory_claim(Tier best, bool will_be_mapped, uint64_t size, uint64_t alignment,
                           uint64_t *address);

// Territories are used again in the order in which they were vacated, after all fresh ones.
void territory_vacate(Territory *territory);

// NULL outside the territories.
Territory *territory_at(uint64_t address);

// Whether the address lies in the region or in any territory, and so is not the host's own.
bool territory_is_ours(uint64_t address);

// Of the territory that holds `address`. Outside the territories, it changes nothing.
void territory_bounds(uint64_t address, uint64_t *start, uint64_t *end);
