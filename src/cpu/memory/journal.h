// A block's accesses to shared memory since its last barrier, kept from the race check while no two
// threads have made contact: touched the same bytes, one of them writing. Most stretches between
// barriers end without contact, and then the journal is dropped unread. At the first contact it is
// closed: the race check logs what it holds, in order, and takes all further accesses itself.
//
// That changes no finding, only the time: the race check pays for each run of lanes, and the
// journal about as much as for three. So it does not open while accesses have long been regular.
#pragma once

#include "check/race.h"
#include "cpu/memory/spread.h"

typedef struct {
    bool is_open, has_writes;
    uint32_t regular_streak;
    uint32_t count, capacity;
    struct JournalEntry *entries;
    uint32_t *cells; // who has touched each piece of memory; NULL if the journal never opens
    uint32_t cell_count;
    unsigned cell_bits; // the logarithm of a piece's size
    uint32_t fresh;     // a cell of this generation, that nobody has touched
} Journal;

// Threads that only share a piece of `cell_size` bytes seem to make contact, which costs time.
void journal_init(Journal *journal, uint32_t memory_size, unsigned cell_size);
void journal_release(Journal *journal);

// Forgets all accesses.
void journal_open(Journal *journal);

// For every access that is checked, whether or not the journal is open.
ALWAYS_INLINE void journal_note(Journal *journal, const Runs *runs)
{
    enum { MOST_REGULAR_RUNS = 3 };
    bool is_regular = lane_count(runs->rest & ~runs->joined) <= MOST_REGULAR_RUNS;
    journal->regular_streak = is_regular ? journal->regular_streak + 1 : 0;
}

// For an open journal. The spread's offsets count from `access->object_offset`. False if that has
// closed it, and the access is for the race check.
bool journal_add(Journal *journal, const Access *access, const Spread *spread);

// `next` is about to go to the race check.
void journal_close(Journal *journal, const Access *next);
