// Where a warp's lanes access one object: their offsets in it, found and bounded with vector code.
#pragma once

#include "base/run.h"

typedef struct {
    _Alignas(CHUNK_BYTES) uint32_t offsets[WARP_SIZE]; // 0 for other lanes
    LaneMask lanes;
    uint32_t highest;
} Spread;

#ifdef __AVX2__
#define EVEN_WORDS 0, 2, 4, 6, 8, 10, 12, 14
#define ODD_WORDS 1, 3, 5, 7, 9, 11, 13, 15
#define CHUNK_LANES ((WordChunk){0, 1, 2, 3, 4, 5, 6, 7})
#define SHIFTED_WORDS 7, 8, 9, 10, 11, 12, 13, 14
#else
#define EVEN_WORDS 0, 2, 4, 6
#define ODD_WORDS 1, 3, 5, 7
#define CHUNK_LANES ((WordChunk){0, 1, 2, 3})
#define SHIFTED_WORDS 3, 4, 5, 6
#endif

ALWAYS_INLINE bool chunk_is_zero(WordChunk chunk)
{
#ifdef __AVX2__
    return _mm256_testz_si256((__m256i)chunk, (__m256i)chunk);
#else
    return !(((WideChunk)chunk)[0] | ((WideChunk)chunk)[1]);
#endif
}

ALWAYS_INLINE WordChunk chunk_greater(WordChunk a, WordChunk b)
{
#ifdef __AVX2__
    return (WordChunk)_mm256_max_epu32((__m256i)a, (__m256i)b);
#else
    return a ^ ((a ^ b) & (WordChunk)(b > a));
#endif
}

ALWAYS_INLINE uint32_t chunk_greatest(WordChunk chunk)
{
#ifdef __AVX2__
    chunk = chunk_greater(chunk, __builtin_shufflevector(chunk, chunk, 4, 5, 6, 7, 0, 1, 2, 3));
    chunk = chunk_greater(chunk, __builtin_shufflevector(chunk, chunk, 2, 3, 0, 1, 6, 7, 4, 5));
    return GREATER(chunk[0], chunk[1]);
#else
    return GREATER(GREATER(chunk[0], chunk[1]), GREATER(chunk[2], chunk[3]));
#endif
}

// Takes each lane's offset as its address plus `bias`. False unless all are below `span`, and
// multiples of `size` once `skew` is added.
ALWAYS_INLINE bool spread_fill(Spread *spread, const void *addresses, bool are_wide, uint64_t bias,
                               LaneMask lanes, uint32_t span, unsigned size, uint32_t skew)
{
    WordChunk highest = {0}, bad = {0}, low_parts = {0};
    UNROLLED
    for (unsigned lane = 0; lane < WARP_SIZE; lane += CHUNK_WORDS) {
        WordChunk offsets, beyond = {0};
        if (are_wide) {
            const WideChunk *pair = (const WideChunk *)((const uint64_t *)addresses + lane);
            WordChunk first = (WordChunk)(pair[0] + bias), second = (WordChunk)(pair[1] + bias);
            offsets = __builtin_shufflevector(first, second, EVEN_WORDS);
            beyond = lanes == ALL_LANES
                         ? (WordChunk)((WideChunk)(first | second) >> 32)
                         : (WordChunk)__builtin_shufflevector(first, second, ODD_WORDS);
        } else {
            offsets = *(const WordChunk *)((const uint32_t *)addresses + lane) + (uint32_t)bias;
        }
        WordChunk skewed = offsets + skew;
        if (lanes != ALL_LANES) {
            WordChunk mask = word_chunk_of_mask(lanes >> lane);
            offsets &= mask;
            beyond &= mask;
            skewed &= mask;
        }
        bad |= beyond;
        low_parts |= skewed;
        highest = chunk_greater(highest, offsets);
        *(WordChunk *)(spread->offsets + lane) = offsets;
    }
    spread->lanes = lanes;
    spread->highest = chunk_greatest(highest);
    return chunk_is_zero(bad | (low_parts & (size - 1))) && spread->highest < span;
}

// The same, one lane at a time, which is quicker for up to this many.
enum { FEW_LANES = 4 };

ALWAYS_INLINE bool spread_fill_few(Spread *spread, const void *addresses, bool are_wide,
                                   uint64_t bias, LaneMask lanes, uint32_t span, unsigned size,
                                   uint32_t skew)
{
    uint64_t highest = 0, low_parts = 0;
    copy_words(spread->offsets, (const uint32_t[WARP_SIZE]){0}, ALL_LANES);
    FOR_EACH_LANE(lane, lanes) {
        uint64_t offset = are_wide ? ((const uint64_t *)addresses)[lane] + bias
                                   : (uint32_t)(((const uint32_t *)addresses)[lane] + bias);
        spread->offsets[lane] = (uint32_t)offset;
        highest = GREATER(highest, offset);
        low_parts |= offset + skew;
    }
    spread->lanes = lanes;
    spread->highest = (uint32_t)highest;
    return highest < span && !(low_parts & (size - 1));
}

ALWAYS_INLINE uint32_t spread_lowest(const Spread *spread)
{
    WordChunk inverted = {0};
    UNROLLED
    for (unsigned lane = 0; lane < WARP_SIZE; lane += CHUNK_WORDS)
        inverted = chunk_greater(inverted, ~*(const WordChunk *)(spread->offsets + lane) &
                                               word_chunk_of_mask(spread->lanes >> lane));
    return ~chunk_greatest(inverted);
}

// The lanes whose offset is their predecessor's plus `stride`.
ALWAYS_INLINE LaneMask spread_joined(const Spread *spread, uint32_t stride)
{
    LaneMask joined = 0;
    WordChunk earlier = {0};
    UNROLLED
    for (unsigned lane = 0; lane < WARP_SIZE; lane += CHUNK_WORDS) {
        WordChunk offsets = *(const WordChunk *)(spread->offsets + lane);
        WordChunk previous = __builtin_shufflevector(earlier, offsets, SHIFTED_WORDS);
        joined |= mask_of_word_chunk((WordChunk)(offsets - previous == stride)) << lane;
        earlier = offsets;
    }
    return joined & spread->lanes & spread->lanes << 1;
}

// Whether all lanes take part, each `stride` bytes after the one before.
ALWAYS_INLINE bool spread_is_even(const Spread *spread, uint32_t stride)
{
    return spread->lanes == ALL_LANES && spread->offsets[1] - spread->offsets[0] == stride &&
           spread_joined(spread, stride) == ALL_LANES << 1;
}

// Offsets count from `memory`, and lane n's value is at `values + n * size`. Of lanes that write to
// one address, the last wins.
void spread_read(const Spread *spread, unsigned size, const uint8_t *memory, uint8_t *values);
void spread_write(const Spread *spread, unsigned size, const uint8_t *values, uint8_t *memory);
bool spread_is_zero(const Spread *spread, unsigned size, const uint8_t *memory);

// Cuts a spread into runs, all with the stride of its first two lanes if that is a small one.
typedef struct {
    const Spread *spread;
    LaneMask rest, joined;
    uint32_t stride;
} Runs;

ALWAYS_INLINE Runs runs_of(const Spread *spread, unsigned size)
{
    enum { LONGEST_STRIDE = 64 };
    LaneMask pairs = spread->lanes & spread->lanes >> 1;
    if (!pairs)
        return (Runs){spread, spread->lanes, 0, size};
    const uint32_t *pair = &spread->offsets[first_lane(pairs)];
    uint32_t stride = pair[1] - pair[0] <= LONGEST_STRIDE ? pair[1] - pair[0] : size;
    return (Runs){spread, spread->lanes, spread_joined(spread, stride), stride};
}

ALWAYS_INLINE bool runs_next(Runs *runs, Run *run)
{
    if (!runs->rest)
        return false;
    // Adding one past the first lane carries through the lanes that are joined to it.
    LaneMask first = runs->rest & -runs->rest;
    LaneMask lanes = first | (runs->joined & ~(runs->joined + 2 * first));
    runs->rest &= ~lanes;
    *run = (Run){runs->spread->offsets[first_lane(first)], lanes, runs->stride};
    return true;
}

#define FOR_EACH_RUN(run, spread, size)                                                  \
    for (Runs run##_rest = runs_of(spread, size), *run##_once = &run##_rest; run##_once; \
         run##_once = NULL)                                                              \
        for (Run run; runs_next(&run##_rest, &run);)
