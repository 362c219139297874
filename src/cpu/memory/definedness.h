// Which bytes of shared and global memory have been written.
#pragma once

#include "cpu/memory/access.h"

// Adds the bytes of a spread whose offsets count from `start`.
void spread_add_to_set(const Spread *spread, unsigned size, uint64_t start, ByteSet *set);

void definedness_mark(Region *region, const Spread *spread, unsigned size);
void definedness_mark_one(Region *region, uint32_t offset, unsigned size);

bool definedness_inspect(Region *region, const Spread *spread, unsigned size);

// Whether all bytes of the spread are defined.
ALWAYS_INLINE bool definedness_holds(Region *region, const Spread *spread, unsigned size)
{
    return LIKELY(region_is_defined(region, spread, size)) ||
           definedness_inspect(region, spread, size);
}

// Taints the parcel's lanes that read undefined bytes.
void definedness_read(Worker *worker, const Request *request, const Region *region,
                      const Spread *spread, Parcel *parcel);

// After a store: makes the bytes of tainted lanes undefined, or reports a computed result.
void definedness_write(Worker *worker, const Request *request, Region *region, const Spread *spread,
                       const Parcel *parcel);

static inline bool any_bits(const uint8_t *bytes, unsigned size)
{
    uint64_t words[LARGEST_ACCESS / sizeof(uint64_t)] = {0};
    copy_value(words, bytes, size);
    return words[0] | words[1] | words[2] | words[3];
}
