// The tiers of territories, and where in its territory an object lies.
#include "memory/territory.h"

#include "memory/annex.h"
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
    uint64_t start; // from the first territory; the layout's halvings apply to this and the count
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
    Territories queue;
} Vacancies;

static Vacancies vacancies[TIER_COUNT];
static Territory territories[HUGE_COUNT + LARGE_COUNT + MEDIUM_COUNT + SMALL_COUNT];
static _Atomic(const Layout *) region; // from the first claim on

static uint64_t width_of(Tier tier)
{
    return UINT64_C(1) << shapes[tier].shift;
}

static uint64_t start_of(const Layout *known, Tier tier)
{
    return known->territories + (shapes[tier].start >> known->halvings);
}

static bool fits(Tier tier, uint64_t size)
{
    return tier < TIER_COUNT && size <= width_of(tier) / 8 * 5;
}

static Territory *take(Tier tier, uint64_t size)
{
    Vacancies *vacant = &vacancies[tier];
    uint32_t count = shapes[tier].count >> region->halvings;
    uint32_t kept = fits(tier + 1, size) ? KEPT_FOR_BIG_OBJECTS >> region->halvings : 0;
    if (vacant->occupied + kept >= count)
        return NULL;
    vacant->occupied++;
    if (vacant->used < count)
        return &territories[shapes[tier].first + vacant->used++];
    return territories_take(&vacant->queue);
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
    return start_of(region, tier) + index * width + offset;
}

Territory *territory_claim(Tier best, bool will_be_mapped, uint64_t size, uint64_t alignment,
                           uint64_t *address)
{
    if (!layout())
        return NULL;
    region = layout();
    if (will_be_mapped && !region->is_reserved)
        return annex_claim(size, alignment, address);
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
    if ((uintptr_t)territory - (uintptr_t)territories >= sizeof territories) {
        annex_vacate(territory);
        return;
    }
    Vacancies *vacant = &vacancies[tier_of(territory)];
    territories_add(&vacant->queue, territory);
    vacant->occupied--;
}

ALWAYS_INLINE Territory *find(uint64_t address, uint64_t *start, uint64_t *end)
{
    const Layout *known = atomic_load_explicit(&region, memory_order_acquire);
    if (UNLIKELY(!known || address < known->territories || address >= known->end))
        return annex_at(address, start, end);
    uint64_t unhalved = (address - known->territories) << known->halvings;
    Tier tier = TIER_HUGE;
    while (tier < TIER_SMALL && unhalved >= shapes[tier + 1].start)
        tier++;
    uint64_t index = (unhalved - shapes[tier].start) >> (shapes[tier].shift + known->halvings);
    *start = start_of(known, tier) + index * width_of(tier);
    *end = *start + width_of(tier);
    return &territories[shapes[tier].first + index];
}

Territory *territory_at(uint64_t address)
{
    uint64_t start, end;
    return find(address, &start, &end);
}

bool territory_is_ours(uint64_t address)
{
    return (address >= layout()->start && address < layout()->end) || territory_at(address);
}

void territory_bounds(uint64_t address, uint64_t *start, uint64_t *end)
{
    find(address, start, end);
}
