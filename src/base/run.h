// A run: lanes of a warp whose addresses are so regular that they can be treated as one.
#pragma once

#include <string.h>

#include "base/lanes.h"

// Lanes that all access `offset` (stride 0), or consecutive lanes from there on.
typedef struct {
    uint64_t offset;
    LaneMask lanes;
    uint32_t stride;
} Run;

// Copies one lane's value. Values of up to 16 bytes move in one piece, as they do on a GPU.
ALWAYS_INLINE void copy_value(void *to, const void *from, unsigned size)
{
    switch (size) {
    case 1:
        memcpy(to, from, 1);
        break;
    case 2:
        memcpy(to, from, 2);
        break;
    case 4:
        memcpy(to, from, 4);
        break;
    case 8:
        memcpy(to, from, 8);
        break;
    case 16:
        memcpy(to, from, 16);
        break;
    default:
        memcpy(to, from, size);
    }
}

// Lane n's value is at `values + n * size`. Of lanes that store to one address, the last wins.
ALWAYS_INLINE void run_store(Run run, unsigned size, const uint8_t *values, uint8_t *memory)
{
    uint8_t *to = memory + run.offset;
    if (run.stride == size) {
        const uint8_t *from = values + (size_t)first_lane(run.lanes) * size;
        size_t length = (size_t)lane_count(run.lanes) * size;
        if (length == WARP_SIZE * sizeof(uint32_t))
            copy_words((uint32_t *)to, (const uint32_t *)from, ALL_LANES);
        else if (length == size)
            copy_value(to, from, size);
        else
            memcpy(to, from, length);
        return;
    }
    FOR_EACH_LANE(lane, run.stride ? run.lanes : lane_bit(last_lane(run.lanes))) {
        copy_value(to, values + (size_t)lane * size, size);
        to += run.stride;
    }
}
