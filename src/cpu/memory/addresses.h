// How shared and local addresses are made, so that each tells which object it came from.
#pragma once

#include "base/base.h"

// A shared address, from the low bits up: the real offset (18 bits, all that a matrix descriptor
// holds), room to stray in either direction (3), the array's number (7), and the block's rank in
// its cluster xor the rank of the block that uses the address (4). A generic one has the plain
// rank, and above that a tag for the cluster.
enum { SHARED_ARRAY_SHIFT = 21, SHARED_RANK_SHIFT = 28, SHARED_BIAS = 1 << 20 };

static inline uint32_t shared_address(unsigned array, uint32_t offset)
{
    return (array << SHARED_ARRAY_SHIFT) + SHARED_BIAS + offset;
}

static inline unsigned shared_array_of(uint32_t address)
{
    return address >> SHARED_ARRAY_SHIFT & ((1 << (SHARED_RANK_SHIFT - SHARED_ARRAY_SHIFT)) - 1);
}

// A local address: the offset in its frame with room to stray (21 bits), and a serial number for
// that call (11). A generic one has a tag for the thread above that.
enum { FRAME_SERIAL_SHIFT = 21, FRAME_SERIALS = 1 << 11, LOCAL_BIAS = 1 << 20 };
enum { LARGEST_FRAME = 512 << 10 };

static inline uint32_t local_address(unsigned serial, uint32_t offset)
{
    return (serial << FRAME_SERIAL_SHIFT) + LOCAL_BIAS + offset;
}

// The offset that a shared or local address means, which is negative before the start.
static inline int32_t biased_offset(uint32_t address)
{
    return (int32_t)(address & (2 * LOCAL_BIAS - 1)) - LOCAL_BIAS;
}

enum { TAG_SHIFT = 32, TAGS = 1 << 10 };
