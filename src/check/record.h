// The race check's memory of one access: the part of a warp's access that falls in one line.
#pragma once

#include "check/inquiry.h"
#include "check/order.h"

enum { LINE_BYTES = 128, LINE_WORDS = 32, WORD_BYTES = 4 };

// Consecutive lanes at evenly spaced addresses.
typedef struct {
    uint32_t first_lane : 5, count : 6, offset : 7, stride : 8, size : 6;
} Spacing;

typedef enum { WEAK, STRONG_IN_BLOCK, STRONG_IN_CLUSTER, STRONG_IN_DEVICE } Strength;

typedef struct {
    uint32_t words; // of the line: those that it touched, and that no later write stands in for
    union {
        LaneMask lanes; // if they all accessed one address
        Spacing spacing;
    };
    uint32_t time;
    union {
        struct {
            uint32_t block : BLOCK_BITS;
            uint32_t bytes : 4; // within each word, if the lanes accessed one address
            uint32_t is_volatile : 1;
        };
        uint32_t author;
    };
    union {
        struct {
            uint32_t place : PLACE_BITS, warp : 5;
            uint32_t writes : 1;
            uint32_t is_wide : 1; // strong among all threads that can reach this memory
            uint32_t strength : 2;
            uint32_t observes : 1; // a strong read whose value the thread heeds
            uint32_t is_spaced : 1;
        };
        uint32_t action;
    };
} Record;

// Where those fields lie in their words. The commonest paths put a record together in registers,
// since writing bit fields to memory and then copying the whole makes the processor wait.
enum { BYTES_SHIFT = BLOCK_BITS, WARP_SHIFT = PLACE_BITS, WRITES_SHIFT = WARP_SHIFT + 5 };
#define WARP_FIELD (UINT32_C(31) << WARP_SHIFT)
#define WRITES_FLAG (UINT32_C(1) << WRITES_SHIFT)
#define WIDE_FLAG (UINT32_C(2) << WRITES_SHIFT)
#define STRENGTH_FIELD (UINT32_C(12) << WRITES_SHIFT)
#define SPACED_FLAG (UINT32_C(1) << 31)

static inline uint32_t spacing_word(unsigned first_lane, unsigned count, unsigned offset,
                                    unsigned stride, unsigned size)
{
    return first_lane | count << 5 | offset << 11 | stride << 18 | size << 26;
}

_Static_assert(sizeof(Record) == 20, "three records and a state word fill a cache line");

// Records of one class conflict with the same classes.
typedef enum {
    CLASS_READ,
    CLASS_WRITE,
    CLASS_WIDE_READ,
    CLASS_WIDE_WRITE,
    CLASS_COUNT
} RecordClass;

static inline RecordClass record_class(const Record *record)
{
    return record->writes + 2 * record->is_wide;
}

static inline LaneMask record_lanes(const Record *record)
{
    if (!record->is_spaced)
        return record->lanes;
    return (LaneMask)low_bits(record->spacing.count) << record->spacing.first_lane;
}

static inline bool record_has_whole_words(const Record *record)
{
    return record->is_spaced ? record->spacing.size >= WORD_BYTES : record->bytes == 0xf;
}

// The lanes that touched `byte` of the line.
static inline LaneMask record_lanes_at(const Record *record, unsigned byte)
{
    if (!(record->words >> byte / WORD_BYTES & 1))
        return 0;
    if (!record->is_spaced)
        return record->bytes >> byte % WORD_BYTES & 1 ? record->lanes : 0;
    Spacing spacing = record->spacing;
    unsigned distance = byte - spacing.offset, step = distance / spacing.stride;
    bool is_hit = step < spacing.count && distance % spacing.stride < spacing.size;
    return is_hit ? lane_bit(spacing.first_lane + step) : 0;
}

// Drops the records that the others make redundant, keeping the order, and returns how many are
// left. For each byte and class it keeps the newest record, and the newest by another lane, warp,
// block and cluster. Where only barriers order threads, that loses no race; otherwise it may lose
// one, but never adds one. `crowded` gets the words whose records come from threads at least
// `apart`.
typedef enum {
    SAME_THREAD,
    OTHER_LANE,
    OTHER_WARP,
    OTHER_BLOCK,
    OTHER_CLUSTER, // only thinning tells it from the last
    NEVER_APART
} Distance;
uint32_t records_thin(Record *records, uint32_t count, uint32_t cluster_size, Distance apart,
                      uint32_t crowded[CLASS_COUNT]);
