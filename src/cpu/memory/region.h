// A region: the object that an access site last went to, with all that it needs to go there again.
#pragma once

#include "cpu/memory/spread.h"
#include "cpu/state.h"

typedef struct Region {
    // A window of the object that 32-bit offsets can span. All but the largest objects are one.
    uint64_t address; // as the site spells it
    uint32_t span;    // the site's accesses fit at offsets below this; 0 if the region is empty
    uint32_t watch;   // the phase bits under which accesses need more than their data moved
    bool is_noted;    // see access_note
    uint8_t *bytes;
    uint64_t start; // in the object

    // Shared memory keeps its undefined bits beside its bytes, global memory in a set.
    uint8_t *undefined;
    uint32_t *defined_up_to;
    ByteSet *defined; // NULL if nothing needs to be kept

    Object object;
    Block *block;           // whose shared memory it is
    const Shadow *shadow;   // NULL if there is no race check here
    uint64_t shadow_offset; // of the object
    Shadow global_shadow;

    // For the launch's footprint.
    ByteSet *touched;
    TouchKind touch_kind;
    const PtxInstruction *toucher;
    uint64_t first_touched, end_touched;
} Region;

void region_clear(Worker *worker, Region *region);

// What an address means to an access in some state space, by one lane of `worker->warp`.
typedef enum {
    TARGET_NONE,
    TARGET_OBJECT, // it is in or near `object`
    TARGET_ENDED_FRAME,
    TARGET_FOREIGN_LOCAL,
    TARGET_FOREIGN_SHARED,
} TargetKind;

typedef struct {
    TargetKind kind;
    Object object;
    int64_t offset;
    Frame *frame;   // of local memory
    Block *block;   // of shared memory
    unsigned array; // likewise
    bool has_pools; // it is in an allocation that has some, and then:
    PoolBounds bounds;
} Target;

Target target_of(const Worker *worker, PtxSpace space, uint64_t address, unsigned lane);

// Whether `size` bytes there may be accessed.
bool target_allows(const Target *target, uint64_t size, bool writes);

// `target`, which is no local memory, is what `address` means to the site.
void region_fill(Worker *worker, Region *region, const AccessSite *site, Place place,
                 const Target *target, uint64_t address);

static inline bool region_is_host_visible(const Region *region)
{
    return region->object.kind == OBJECT_ALLOCATION &&
           allocation_is_host_visible(region->object.allocation);
}

// Whether every byte of the spread is known to be defined, without a look at each.
ALWAYS_INLINE bool region_is_defined(const Region *region, const Spread *spread, unsigned size)
{
    if (region->defined_up_to)
        return spread->highest + size <= *region->defined_up_to;
    return !region->defined ||
           atomic_load_explicit(&region->defined->is_full, memory_order_relaxed);
}

ALWAYS_INLINE bool region_spread(const Region *region, Spread *spread, const void *addresses,
                                 bool are_wide, int64_t offset, LaneMask lanes, unsigned size)
{
    return spread_fill(spread, addresses, are_wide, (uint64_t)offset - region->address, lanes,
                       region->span, size, (uint32_t)region->address);
}
