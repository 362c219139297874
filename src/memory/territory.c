// The tiers of territories, and where in its territory an object lies.
#include "memory/territory.h"

#include "memory/layout.h"

enum {
    HUGE_COUNT = 256,
    LARGE_COUNT = 2048,
    MEDIUM_COUNT = 32768,
    SMALL_COUNT = 1 << 21,
    KEPT_FOR_BIG_OBJECTS = 32, // in each tier, for objects that the next one cannot hold
};

typedef struct {
    unsigned shift; // a territory has 1 << shift bytes
    uint32_t count, first;
    uint64_t start; // from the first territory
} TierShape;

// An object starts between 1/4 and 3/8 of the way into its territory. In the huge tier that leaves
// 32 GiB before it and 80 GiB after: room for any 32-bit index of 16-byte elements.
static const TierShape shapes[TIER_COUNT] = {
    {37, HUGE_COUNT, 0, 0},
    {32, LARGE_COUNT, HUGE_COUNT, UINT64_C(32) << 40},
    {27, MEDIUM_COUNT, HUGE_COUNT + LARGE_COUNT, UINT64_C(40) << 40},
    {22, SMALL_COUNT, HUGE_COUNT + LARGE_COUNT + MEDIUM_COUNT, UINT64_C(44) << 40},
};

typedef struct {
    uint32_t used, occupied; // territories that were ever claimed, and that are now
    Territory *oldest, *newest;
} Vacancies;

static Vacancies vacancies[TIER_COUNT];
static Territory territories[HUGE_COUNT + LARGE_COUNT + MEDIUM_COUNT + SMALL_COUNT];
static _Atomic uint64_t origin = UINT64_MAX - TERRITORY_SPACE; // matches no real address at first

static uint64_t width_of(Tier tier)
{
    return UINT64_C(1) << shapes[tier].shift;
}

static bool fits(Tier tier, uint64_t size)
{
    return tier < TIER_COUNT && size <= width_of(tier) / 8 * 5;
}

static Territory *take(Tier tier, uint64_t size)
{
    Vacancies *vacant = &vacancies[tier];
    uint32_t kept = fits(tier + 1, size) ? KEPT_FOR_BIG_OBJECTS : 0;
    if (vacant->occupied + kept >= shapes[tier].count)
        return NULL;
    vacant->occupied++;
    if (vacant->used < shapes[tier].count)
        return &territories[shapes[tier].first + vacant->used++];
    Territory *oldest = vacant->oldest;
    vacant->oldest = oldest->next;
    return oldest;
}

static uint64_t place(Tier tier, Territory *territory, uint64_t size, uint64_t alignment)
{
    uint64_t index = (uint64_t)(territory - territories) - shapes[tier].first;
    uint64_t width = width_of(tier), gap = width >> 14;
    // Addresses differ in their low 32 bits too, so that a truncated one can be traced.
    uint64_t first_drift = scramble(index + 1) % (width >> 7);
    if (!territory->drift || territory->drift + alignment > width / 8)
        territory->drift = first_drift;
    uint64_t offset = align_up(width / 4 + territory->drift, alignment);
    territory->drift = offset - width / 4 + size + gap;
    return origin + shapes[tier].start + index * width + offset;
}

Territory *territory_claim(Tier best, uint64_t size, uint64_t alignment, uint64_t *address)
{
    if (!layout())
        return NULL;
    origin = layout()->territories;
    while (best > TIER_HUGE && !fits(best, size))
        best--;
    for (Tier tier = best; fits(tier, size); tier++) {
        Territory *territory = take(tier, size);
        if (territory) {
            *address = place(tier, territory, size, alignment);
            return territory;
        }
    }
    return NULL;
}

static Tier tier_of(const Territory *territory)
{
    Tier tier = TIER_SMALL;
    while (territory < &territories[shapes[tier].first])
        tier--;
    return tier;
}

void territory_vacate(Territory *territory)
{
    Vacancies *vacant = &vacancies[tier_of(territory)];
    territory->next = NULL;
    if (vacant->oldest)
        vacant->newest->next = territory;
    else
        vacant->oldest = territory;
    vacant->newest = territory;
    vacant->occupied--;
}

Territory *territory_at(uint64_t address)
{
    uint64_t offset = address - atomic_load_explicit(&origin, memory_order_relaxed);
    if (offset >= TERRITORY_SPACE)
        return NULL;
    const TierShape *shape = shapes;
    while (shape < &shapes[TIER_SMALL] && offset >= shape[1].start)
        shape++;
    return &territories[shape->first + ((offset - shape->start) >> shape->shift)];
}

void territory_bounds(uint64_t address, uint64_t *start, uint64_t *end)
{
    const Territory *territory = territory_at(address);
    if (!territory)
        return;
    uint64_t width = width_of(tier_of(territory));
    *start = address - (address - origin) % width;
    *end = *start + width;
}
