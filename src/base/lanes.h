// Values for the 32 lanes of a warp, and masks that choose among them.
#pragma once

#include "base/base.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

enum { WARP_SIZE = 32 };

typedef uint32_t LaneMask; // bit n stands for lane n
#define ALL_LANES UINT32_MAX

static inline unsigned first_lane(LaneMask lanes)
{
    return (unsigned)__builtin_ctz(lanes);
}

static inline unsigned last_lane(LaneMask lanes)
{
    return WARP_SIZE - 1 - (unsigned)__builtin_clz(lanes);
}

static inline unsigned lane_count(LaneMask lanes)
{
    return (unsigned)__builtin_popcount(lanes);
}

static inline LaneMask lane_bit(unsigned lane)
{
    return UINT32_C(1) << lane;
}

#define FOR_EACH_LANE(lane, lanes)             \
    for (LaneMask lane##_rest = (lanes), lane; \
         lane##_rest && (lane = first_lane(lane##_rest), true); lane##_rest &= lane##_rest - 1)

// A register is worked on in chunks of the processor's vector size.
#ifdef __AVX2__
enum { CHUNK_BYTES = 32 };
#else
enum { CHUNK_BYTES = 16 };
#endif
enum { CHUNK_WORDS = CHUNK_BYTES / 4, CHUNK_WIDES = CHUNK_BYTES / 8 };

typedef uint32_t WordChunk __attribute__((vector_size(CHUNK_BYTES), may_alias, aligned(1)));
typedef uint64_t WideChunk __attribute__((vector_size(CHUNK_BYTES), may_alias, aligned(1)));

#define UNROLLED _Pragma("GCC unroll 16")

// All ones in each element whose bit is set in the low bits of `lanes`.
ALWAYS_INLINE WordChunk word_chunk_of_mask(LaneMask lanes)
{
    static const uint32_t bits[] = {1, 2, 4, 8, 16, 32, 64, 128};
    WordChunk own = *(const WordChunk *)bits;
    return (WordChunk)((own & lanes) == own);
}

ALWAYS_INLINE WideChunk wide_chunk_of_mask(LaneMask lanes)
{
    static const uint32_t bits[] = {1, 1, 2, 2, 4, 4, 8, 8};
    WordChunk own = *(const WordChunk *)bits;
    return (WideChunk)((own & lanes) == own);
}

// The top bit of each element.
ALWAYS_INLINE LaneMask mask_of_word_chunk(WordChunk truths)
{
#ifdef __AVX2__
    return (LaneMask)_mm256_movemask_ps((__m256)truths);
#else
    return truths[0] >> 31 | truths[1] >> 31 << 1 | truths[2] >> 31 << 2 | truths[3] >> 31 << 3;
#endif
}

ALWAYS_INLINE LaneMask mask_of_wide_chunk(WideChunk truths)
{
#ifdef __AVX2__
    return (LaneMask)_mm256_movemask_pd((__m256d)truths);
#else
    return (LaneMask)(truths[0] >> 63 | truths[1] >> 63 << 1);
#endif
}

ALWAYS_INLINE LaneMask mask_of_words(const uint32_t *truths)
{
    LaneMask mask = 0;
    UNROLLED
    for (unsigned lane = 0; lane < WARP_SIZE; lane += CHUNK_WORDS)
        mask |= mask_of_word_chunk(*(const WordChunk *)(truths + lane)) << lane;
    return mask;
}

ALWAYS_INLINE LaneMask mask_of_wides(const uint64_t *truths)
{
    LaneMask mask = 0;
    UNROLLED
    for (unsigned lane = 0; lane < WARP_SIZE; lane += CHUNK_WIDES)
        mask |= mask_of_wide_chunk(*(const WideChunk *)(truths + lane)) << lane;
    return mask;
}

ALWAYS_INLINE LaneMask lanes_holding(const uint32_t *words, uint32_t value)
{
    LaneMask mask = 0;
    UNROLLED
    for (unsigned lane = 0; lane < WARP_SIZE; lane += CHUNK_WORDS)
        mask |= mask_of_word_chunk((WordChunk)(*(const WordChunk *)(words + lane) == value))
                << lane;
    return mask;
}

// Writes the chunk that starts at `lane`, leaving the elements outside `lanes` as they are. With
// AVX2 one shift brings each lane's bit to the top of its element, which is what a blend looks at.
ALWAYS_INLINE void blend_word_chunk(uint32_t *to, unsigned lane, WordChunk values, LaneMask lanes)
{
    WordChunk *chunk = (WordChunk *)(to + lane);
#ifdef __AVX2__
    WordChunk tops = lanes << ((WordChunk){31, 30, 29, 28, 27, 26, 25, 24} - lane);
    *chunk = (WordChunk)_mm256_blendv_ps((__m256)*chunk, (__m256)values, (__m256)tops);
#else
    *chunk ^= (*chunk ^ values) & word_chunk_of_mask(lanes >> lane);
#endif
}

ALWAYS_INLINE void blend_wide_chunk(uint64_t *to, unsigned lane, WideChunk values, LaneMask lanes)
{
    WideChunk *chunk = (WideChunk *)(to + lane);
#ifdef __AVX2__
    WordChunk tops = lanes << ((WordChunk){31, 31, 30, 30, 29, 29, 28, 28} - lane);
    *chunk = (WideChunk)_mm256_blendv_pd((__m256d)*chunk, (__m256d)values, (__m256d)tops);
#else
    *chunk ^= (*chunk ^ values) & wide_chunk_of_mask(lanes >> lane);
#endif
}

ALWAYS_INLINE void copy_words(uint32_t *to, const uint32_t *from, LaneMask lanes)
{
    if (LIKELY(lanes == ALL_LANES)) {
        UNROLLED
        for (unsigned lane = 0; lane < WARP_SIZE; lane += CHUNK_WORDS)
            *(WordChunk *)(to + lane) = *(const WordChunk *)(from + lane);
        return;
    }
    UNROLLED
    for (unsigned lane = 0; lane < WARP_SIZE; lane += CHUNK_WORDS)
        blend_word_chunk(to, lane, *(const WordChunk *)(from + lane), lanes);
}

ALWAYS_INLINE void copy_wides(uint64_t *to, const uint64_t *from, LaneMask lanes)
{
    if (LIKELY(lanes == ALL_LANES)) {
        UNROLLED
        for (unsigned lane = 0; lane < WARP_SIZE; lane += CHUNK_WIDES)
            *(WideChunk *)(to + lane) = *(const WideChunk *)(from + lane);
        return;
    }
    UNROLLED
    for (unsigned lane = 0; lane < WARP_SIZE; lane += CHUNK_WIDES)
        blend_wide_chunk(to, lane, *(const WideChunk *)(from + lane), lanes);
}

ALWAYS_INLINE void copy_predicate(LaneMask *to, LaneMask values, LaneMask lanes)
{
    *to ^= (*to ^ values) & lanes;
}
