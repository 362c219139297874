// The way into the race check. Most accesses find nothing in their line that concerns them, and for
// those it is all here, to be compiled into the engine.
#pragma once

#include "check/race.h"

// A line's state is its generation, then how many records it holds in place or SPILLED, then a
// lock.
enum { LOCKED = 1, COUNT_SHIFT = 1, GENERATION_SHIFT = 32 - GENERATION_BITS };
enum { NEAR_RECORDS = 3, SPILLED = 4, COUNT_MASK = 7 };

union Line {
    struct {
        _Atomic uint32_t state;
        Record near[NEAR_RECORDS];
    };
    struct {
        uint32_t state, count, capacity;
        uint32_t touched[CLASS_COUNT]; // words; may say more than the records do
        uint32_t crowded[CLASS_COUNT];
        uint32_t writer, last_write; // a warp and a time; the time is UINT32_MAX for several warps
        Record *records;
    } far;
};

_Static_assert(sizeof(Line) == LINE_STATE_BYTES, "a line's state is one cache line");

// Returns the line's count, and keeps other workers out until line_leave.
ALWAYS_INLINE uint32_t line_enter(const Shadow *shadow, Line *line)
{
    uint32_t state;
    if (shadow->span == SCOPE_DEVICE) {
        for (unsigned attempt = 0; (state = atomic_exchange_explicit(
                                        &line->state, LOCKED, memory_order_acquire)) == LOCKED;)
            spin_wait(attempt++);
    } else {
        state = atomic_load_explicit(&line->state, memory_order_relaxed);
    }
    return state >> GENERATION_SHIFT == shadow->generation ? state >> COUNT_SHIFT & COUNT_MASK : 0;
}

ALWAYS_INLINE void line_leave(const Shadow *shadow, Line *line, uint32_t count)
{
    atomic_store_explicit(&line->state,
                          shadow->generation << GENERATION_SHIFT | count << COUNT_SHIFT,
                          memory_order_release);
}

typedef struct {
    Line *line;
    uint32_t count;
} HeldLine;

// The words of a record that depend on where it lies.
typedef struct {
    uint32_t words, shape, author, action;
} Extent;

// What a store is about to do, for telling whether it stores the value that is there.
typedef struct {
    const uint8_t *values; // lane n's at n times the size; may be NULL for a strong store
    const uint8_t *memory; // at offset 0
    bool keeps_value;      // where there are no `values`
} Stored;

// Judges the access against the line's records, logs it, and returns the line's new count.
uint32_t race_log_slowly(const Access *access, HeldLine held, Extent extent, const Stored *stored);

ALWAYS_INLINE HeldLine race_lock(const Shadow *shadow, uint64_t offset)
{
    Line *line = &shadow->lines[offset / LINE_BYTES];
    __builtin_prefetch(line + 1, 1);
    return (HeldLine){line, line_enter(shadow, line)};
}

ALWAYS_INLINE void race_unlock(const Shadow *shadow, HeldLine held)
{
    line_leave(shadow, held.line, held.count);
}

// Takes the lanes of `run` that lie in its first line.
ALWAYS_INLINE Run run_take_line(Run *run)
{
    Run part = *run;
    unsigned room = LINE_BYTES - 1 - run->offset % LINE_BYTES, stride = run->stride;
    if ((lane_count(run->lanes) - 1) * stride > room) {
        unsigned count = (stride == WORD_BYTES ? room / WORD_BYTES : room / stride) + 1;
        part.lanes = ((UINT32_C(1) << count) - 1) << first_lane(run->lanes);
        run->offset += (uint64_t)count * stride;
    }
    run->lanes &= ~part.lanes;
    return part;
}

ALWAYS_INLINE uint32_t words_between(unsigned first_byte, unsigned end_byte)
{
    return (uint32_t)((UINT64_C(2) << (end_byte - 1) / WORD_BYTES) -
                      (UINT64_C(1) << first_byte / WORD_BYTES));
}

ALWAYS_INLINE Extent extent_of(const Access *access, Run run)
{
    unsigned offset = run.offset % LINE_BYTES, size = access->size, stride = run.stride;
    unsigned count = stride ? lane_count(run.lanes) : 1;
    Extent extent = {words_between(offset, offset + (count - 1) * stride + size), run.lanes,
                     access->record.author, access->record.action};
    if (count == 1) {
        extent.author |= (size < WORD_BYTES ? (2 * size - 1) << offset % WORD_BYTES : 0xfU)
                         << BYTES_SHIFT;
        return extent;
    }
    extent.action |= SPACED_FLAG;
    extent.shape = spacing_word(first_lane(run.lanes), count, offset, stride, size);
    if (stride > size && stride > WORD_BYTES) {
        extent.words = 0;
        for (unsigned step = 0; step < count; step++, offset += stride)
            extent.words |= words_between(offset, offset + size);
    }
    return extent;
}

// Whether a plain access says all that `earlier` does: the same threads and bytes, and no weaker.
ALWAYS_INLINE bool extent_replaces(Extent extent, const Record *earlier)
{
    uint32_t must_match =
        WARP_FIELD | SPACED_FLAG | STRENGTH_FIELD | (~extent.action & WRITES_FLAG);
    return extent.words == earlier->words && extent.shape == earlier->lanes &&
           extent.author == earlier->author && !((extent.action ^ earlier->action) & must_match);
}

// `run` lies in the held line. `stored` is NULL for a read.
ALWAYS_INLINE void race_check_held(const Access *access, HeldLine *held, Run run,
                                   const Stored *stored)
{
    Extent extent = extent_of(access, run);
    Record *records = held->line->near;
    uint32_t count = held->count;
    bool lanes_collide = stored && !run.stride && (run.lanes & (run.lanes - 1));
    bool is_simple = count != SPILLED && !lanes_collide;
    if (is_simple && count && !(extent.action & STRENGTH_FIELD) && !access->issued)
        count -= extent_replaces(extent, &records[count - 1]);
    is_simple &= count < NEAR_RECORDS;
    for (uint32_t at = 0; is_simple && at < count; at++)
        is_simple = !(records[at].words & extent.words) ||
                    !((records[at].action | extent.action) & WRITES_FLAG);
    if (UNLIKELY(!is_simple)) {
        held->count = race_log_slowly(access, *held, extent, stored);
        return;
    }
    records[count].words = extent.words;
    records[count].lanes = extent.shape;
    records[count].time = access->record.time;
    records[count].author = extent.author;
    records[count].action = extent.action;
    held->count = count + 1;
}

// For a read, or a write that races with nothing.
ALWAYS_INLINE void race_log(const Access *access, Run run)
{
    while (run.lanes) {
        Run part = run_take_line(&run);
        HeldLine held = race_lock(access->shadow, part.offset);
        race_check_held(access, &held, part, NULL);
        race_unlock(access->shadow, held);
    }
}

// Also makes the store, since value and log must change in one step. Lane n's value is at
// `values + n * size`, and `memory` is offset 0.
ALWAYS_INLINE void race_write(const Access *access, Run run, const uint8_t *values, uint8_t *memory)
{
    while (run.lanes) {
        Run part = run_take_line(&run);
        HeldLine held = race_lock(access->shadow, part.offset);
        race_check_held(access, &held, part, &(Stored){values, memory});
        run_store(part, access->size, values, memory);
        race_unlock(access->shadow, held);
    }
}
