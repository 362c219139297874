// Records an access to one word, and compares it with those that were there. The device knows only
// barriers. Whether anything else may order two accesses is for the host to say.
#pragma once

#include "gpu/kernel/shadows.cuh"

// Where the upper fields of a record lie.
template <bool IS_SHARED> struct Fields {
    static constexpr unsigned THREAD_BITS = IS_SHARED ? +BLOCK_THREAD_BITS : +GRID_THREAD_BITS;
    static constexpr uint64_t THREAD = ((1ULL << THREAD_BITS) - 1) << RECORD_THREAD_SHIFT;
    static constexpr uint64_t WEAK =
        1ULL << (IS_SHARED ? RECORD_THREAD_SHIFT + THREAD_BITS : RECORD_TURN_SHIFT - 1);
    static constexpr unsigned TIME_SHIFT = RECORD_THREAD_SHIFT + THREAD_BITS + IS_SHARED;
    static constexpr unsigned WARP_BITS = IS_SHARED ? +WARP_TIME_BITS : +SHORT_WARP_TIME_BITS;
    static constexpr uint64_t WARP_TIME = ((1ULL << WARP_BITS) - 1) << TIME_SHIFT;
    static constexpr uint64_t TURN = IS_SHARED ? 0 : ~0ULL << RECORD_TURN_SHIFT;
    static constexpr uint64_t BLOCK_TIME = ~0ULL << (TIME_SHIFT + WARP_BITS) & ~(TURN | WEAK);
};

HELPER unsigned bytes_of(uint64_t record)
{
    return 0xfc38421 >> 4 * (record >> RECORD_BYTES_SHIFT & 7) & 15;
}

// Stores of different widths are known to agree only on zeros.
HELPER bool may_store_the_same(uint64_t one, uint64_t other)
{
    unsigned value = one & VALUE_MASK, other_value = other & VALUE_MASK;
    if (value == VALUE_UPDATED || other_value == VALUE_UPDATED || checks(CHECKS_STRICTLY))
        return false;
    return value == VALUE_UNKNOWN || other_value == VALUE_UNKNOWN ||
           (value == other_value && (!value || bytes_of(one) == bytes_of(other)));
}

enum { BARRIER_BETWEEN, IN_ONE_WARP, IN_ONE_BLOCK, IN_TWO_BLOCKS };

// For records of two threads in one turn.
template <bool IS_SHARED> HELPER unsigned separation(uint64_t mine, uint64_t earlier)
{
    typedef Fields<IS_SHARED> Field;
    uint32_t own = thread_in_block();
    uint32_t other = (uint32_t)((earlier & Field::THREAD) >> RECORD_THREAD_SHIFT) + own -
                     (uint32_t)((mine & Field::THREAD) >> RECORD_THREAD_SHIFT);
    other %= 1 << Field::THREAD_BITS;
    if (other >= block_threads())
        return IN_TWO_BLOCKS;
    if ((mine ^ earlier) & Field::BLOCK_TIME || !(~mine & Field::BLOCK_TIME))
        return BARRIER_BETWEEN;
    if (other / WARP_LANES != own / WARP_LANES)
        return IN_ONE_BLOCK;
    return (mine & Field::WARP_TIME) > (earlier & Field::WARP_TIME) || !(~mine & Field::WARP_TIME)
               ? BARRIER_BETWEEN
               : IN_ONE_WARP;
}

ENTRY_POINT void __warpsan_conflict(uint64_t mine, uint64_t earlier, uint64_t address,
                                    uint64_t start, uint32_t probe, uint32_t flags)
{
    unsigned common = bytes_of(mine) & bytes_of(earlier);
    if (!common)
        return;
    uint64_t key =
        (uint64_t)probe << 32 | flags << 24 | (earlier >> RECORD_SITE_SHIFT) % SITE_COUNT << 8;
    if (!(flags & RACE_IS_SHARED) && (mine ^ earlier) >> RECORD_TURN_SHIFT) {
        if (flags & RACE_IS_LENT)
            return;
        key = mix(key | earlier >> RECORD_TURN_SHIFT, mine >> RECORD_TURN_SHIFT);
    } else {
        unsigned apart = flags & RACE_IS_SHARED ? separation<true>(mine, earlier)
                                                : separation<false>(mine, earlier);
        if (apart == BARRIER_BETWEEN || (flags & RACE_LATER_WRITES && flags & RACE_EARLIER_WRITES &&
                                         may_store_the_same(mine, earlier)))
            return;
        key = mix(key | apart, shadows()->current.kernel);
    }
    tell(TOPIC_RACE, probe, key, mine, earlier, (address & ~3ULL) + __ffs(common) - 1, start,
         flags);
}

// One thread's access to one word.
struct Visit {
    uint64_t record, address, start;
    uint64_t unordered; // as announced
    uint32_t probe, flags;
};

template <bool IS_SHARED> HELPER void compare(const Visit &visit, uint64_t earlier, unsigned flags)
{
    typedef Fields<IS_SHARED> Field;
    uint64_t differences = visit.record ^ earlier;
    bool is_rival = !(differences & (IS_SHARED ? Field::BLOCK_TIME : Field::TURN)) &&
                    differences & Field::THREAD;
    if (!IS_SHARED)
        is_rival |= visit.unordered >> (earlier >> RECORD_TURN_SHIFT) & 1;
    if (is_rival && (visit.record | earlier) & Field::WEAK)
        __warpsan_conflict(visit.record, earlier, visit.address, visit.start, visit.probe,
                           visit.flags | flags);
}

// A block's cells are right in its multiprocessor's cache.
template <bool IS_SHARED> HELPER Cell load_cell(const Cell *cell)
{
    ulonglong2 words =
        IS_SHARED ? __ldca((const ulonglong2 *)cell) : __ldcg((const ulonglong2 *)cell);
    return Cell{words.x, words.y};
}

// Each side records before it looks at the other's record, so one of two that come at once sees the
// other. Of two reads at once, either may stay.
template <bool IS_SHARED> HELPER void record_read(Cell *cell, const Visit &visit)
{
    __builtin_assume(__isGlobal(cell));
    Cell found = load_cell<IS_SHARED>(cell);
    if (found.read < visit.record) {
        cell->read = visit.record;
        found = load_cell<IS_SHARED>(cell);
    }
    compare<IS_SHARED>(visit, found.write, RACE_EARLIER_WRITES);
}

template <bool IS_SHARED> HELPER void record_write(Cell *cell, const Visit &visit)
{
    __builtin_assume(__isGlobal(cell));
    Cell found;
    if (IS_SHARED && !(visit.record & Fields<IS_SHARED>::WEAK)) {
        found = load_cell<IS_SHARED>(cell);
        if (found.write < visit.record)
            atomicMax((Word *)&cell->write, visit.record);
    } else {
        found.write = atomicMax((Word *)&cell->write, visit.record);
        found.read = __ldcg((const Word *)&cell->read);
    }
    compare<IS_SHARED>(visit, found.write, RACE_LATER_WRITES | RACE_EARLIER_WRITES);
    compare<IS_SHARED>(visit, found.read, RACE_LATER_WRITES);
}

// NULL if the lines that it may have are all in use in this turn.
ENTRY_POINT Cell *__warpsan_borrow(uint64_t address, uint64_t turn, uint32_t probe)
{
    enum { MOST_TRIES = 4 };
    LentLines *lent = in_global<LentLines>((uint64_t)shadows()->fixtures.lent);
    uint64_t key = turn << RECORD_TURN_SHIFT | address >> LENT_LINE_SHIFT;
#pragma unroll
    for (uint32_t tries = 0; tries < MOST_TRIES && shadows()->fixtures.lent; tries++) {
        uint32_t line = (key + tries * mix(key >> 8, tries)) % LENT_LINES;
        uint64_t found = load_afresh(&lent->keys[line]);
        if (found >> RECORD_TURN_SHIFT != turn) {
            uint64_t rival = atomicCAS((Word *)&lent->keys[line], found, key);
            found = rival == found ? key : rival;
        }
        if (found == key)
            return &lent->cells[line][address / sizeof(uint32_t) % LENT_LINE_CELLS];
    }
    tell(TOPIC_SHORTAGE, probe, SHORT_OF_LINES, SHORT_OF_LINES);
    return nullptr;
}
