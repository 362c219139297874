// Moves the values of a spread's lanes. Each loop is compiled for each of the usual sizes.
#include "cpu/memory/spread.h"

#define WITH_CONSTANT_SIZE(function, spread, size, ...) \
    ((size) == 4    ? function(spread, 4, __VA_ARGS__)  \
     : (size) == 16 ? function(spread, 16, __VA_ARGS__) \
     : (size) == 8  ? function(spread, 8, __VA_ARGS__)  \
     : (size) == 2  ? function(spread, 2, __VA_ARGS__)  \
     : (size) == 1  ? function(spread, 1, __VA_ARGS__)  \
                    : function(spread, size, __VA_ARGS__))

ALWAYS_INLINE void read_lanes(const Spread *spread, size_t size, const uint8_t *memory,
                              uint8_t *restrict values)
{
    if (spread->lanes != ALL_LANES) {
        FOR_EACH_LANE(lane, spread->lanes)
            memcpy(values + lane * size, memory + spread->offsets[lane], size);
        return;
    }
    UNROLLED
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        memcpy(values + lane * size, memory + spread->offsets[lane], size);
}

void spread_read(const Spread *spread, unsigned size, const uint8_t *memory, uint8_t *values)
{
    WITH_CONSTANT_SIZE(read_lanes, spread, size, memory, values);
}

ALWAYS_INLINE void write_lanes(const Spread *spread, unsigned size, const uint8_t *values,
                               uint8_t *restrict memory)
{
    if (spread_is_even(spread, size)) {
        run_store((Run){spread->offsets[0], ALL_LANES, size}, size, values, memory);
        return;
    }
    FOR_EACH_LANE(lane, spread->lanes)
        memcpy(memory + spread->offsets[lane], values + (size_t)lane * size, size);
}

void spread_write(const Spread *spread, unsigned size, const uint8_t *values, uint8_t *memory)
{
    WITH_CONSTANT_SIZE(write_lanes, spread, size, values, memory);
}

ALWAYS_INLINE bool lanes_are_zero(const Spread *spread, unsigned size, const uint8_t *memory)
{
    uint64_t bits = 0;
    FOR_EACH_LANE(lane, spread->lanes) {
        for (unsigned at = 0; at < size; at += sizeof bits) {
            uint64_t word = 0;
            memcpy(&word, memory + spread->offsets[lane] + at, LESSER(size, sizeof word));
            bits |= word;
        }
    }
    return !bits;
}

bool spread_is_zero(const Spread *spread, unsigned size, const uint8_t *memory)
{
    if (!spread_is_even(spread, size))
        return WITH_CONSTANT_SIZE(lanes_are_zero, spread, size, memory);
    WordChunk bits = {0};
    for (unsigned at = 0; at < WARP_SIZE * size; at += CHUNK_BYTES)
        bits |= *(const WordChunk *)(memory + spread->offsets[0] + at);
    return chunk_is_zero(bits);
}
