// Watches for contact with one cell for each piece of memory.
#include "cpu/memory/journal.h"

#include "check/race_log.h"

enum { FIRST_ENTRIES = 32, MOST_ENTRIES = 4096, LONG_STREAK = 256 };

// A cell holds, from the low bits up: the numbers of the threads that touched it, ORed together;
// the same of their complements, so that a bit is in both once there are several; whether any
// wrote; and a generation. Those of earlier generations are less than `fresh`.
enum {
    THREAD_BITS = 10,
    THREADS = (1 << THREAD_BITS) - 1,
    SEVERAL = THREADS << THREAD_BITS | THREADS
};
enum { WRITTEN = SEVERAL + 1, CELL_GENERATION = 2 * WRITTEN };
_Static_assert(MOST_WARPS *WARP_SIZE <= THREADS + 1, "a cell tells all threads apart");

typedef struct JournalEntry {
    Spread spread;
    const WarpOrder *warp;
    uint32_t time, author, action; // of its record
    uint32_t start;
    uint16_t size;
    bool is_asynchronous; // so not even its own thread is sure to come before or after it
} Entry;

void journal_init(Journal *journal, uint32_t memory_size, unsigned cell_size)
{
    *journal = (Journal){.cell_count = memory_size / cell_size + 1,
                         .cell_bits = (unsigned)__builtin_ctz(cell_size)};
    journal->cells = NEW_ARRAY(uint32_t, journal->cell_count);
}

void journal_release(Journal *journal)
{
    free(journal->entries);
    free(journal->cells);
}

void journal_open(Journal *journal)
{
    if (journal->has_writes && !(journal->fresh += CELL_GENERATION))
        memset(journal->cells, 0, journal->cell_count * sizeof *journal->cells);
    journal->is_open = journal->cells && journal->regular_streak < LONG_STREAK;
    journal->has_writes = false;
    journal->count = 0;
}

// Marking cells

// Returns what the cell held, in this generation.
ALWAYS_INLINE uint32_t touch(uint32_t *cell, uint32_t fresh, uint32_t mark)
{
    uint32_t held = GREATER(*cell, fresh);
    *cell = held | mark;
    return held;
}

ALWAYS_INLINE uint32_t is_contact(uint32_t held, uint32_t mark)
{
    uint32_t both = held | mark;
    return ((held & SEVERAL) != 0) & ((both & WRITTEN) != 0) &
           ((both & both >> THREAD_BITS & THREADS) != 0);
}

// Each lane touches `count` cells.
ALWAYS_INLINE bool touch_lanes(const Journal *journal, const Entry *entry, const uint32_t *marks,
                               unsigned count)
{
    const Spread *spread = &entry->spread;
    uint32_t *restrict cells = journal->cells;
    uint32_t fresh = journal->fresh, firsts[WARP_SIZE], held[WARP_SIZE], contact = 0;
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
        firsts[lane] = (entry->start + spread->offsets[lane]) >> journal->cell_bits;
        held[lane] = 0;
    }
    if (count == 1 && spread_is_even(spread, 1U << journal->cell_bits)) {
        cells += firsts[0];
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            held[lane] = touch(&cells[lane], fresh, marks[lane]);
    } else if (spread_is_even(spread, 0) && !(marks[0] & WRITTEN)) {
        for (unsigned at = 0; at < count; at++)
            contact |= touch(&cells[firsts[0] + at], fresh, SEVERAL) & WRITTEN;
        return contact;
    } else {
        FOR_EACH_LANE(lane, spread->lanes) {
            uint32_t *own = &cells[firsts[lane]], all = 0;
            for (unsigned at = 0; at < count; at++)
                all |= touch(&own[at], fresh, marks[lane]);
            held[lane] = all;
        }
    }
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        contact |= is_contact(held[lane], marks[lane]);
    return contact;
}

static bool makes_contact(const Journal *journal, const Entry *entry)
{
    uint32_t common =
        (entry->action & WRITES_FLAG ? WRITTEN : 0) | (entry->is_asynchronous ? SEVERAL : 0);
    uint32_t marks[WARP_SIZE], first_thread = entry->warp->index * WARP_SIZE;
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        marks[lane] =
            common | (first_thread + lane) | ((first_thread + lane) ^ THREADS) << THREAD_BITS;
    unsigned count = entry->size >> journal->cell_bits;
    return count <= 1   ? touch_lanes(journal, entry, marks, 1)
           : count == 2 ? touch_lanes(journal, entry, marks, 2)
           : count == 4 ? touch_lanes(journal, entry, marks, 4)
                        : touch_lanes(journal, entry, marks, count);
}

// Keeping entries

static NEVER_INLINE bool grow(Journal *journal)
{
    if (journal->capacity == MOST_ENTRIES)
        return false;
    journal->capacity = GREATER(2 * journal->capacity, FIRST_ENTRIES);
    Entry *entries = allocate_aligned(journal->capacity * sizeof *entries);
    if (journal->count)
        memcpy(entries, journal->entries, journal->count * sizeof *entries);
    free(journal->entries);
    journal->entries = entries;
    return true;
}

bool journal_add(Journal *journal, const Access *access, const Spread *spread)
{
    if (UNLIKELY(journal->count == journal->capacity) && !grow(journal)) {
        journal_close(journal, access);
        return false;
    }
    Entry *entry = &journal->entries[journal->count];
    copy_words(entry->spread.offsets, spread->offsets, ALL_LANES);
    entry->spread.lanes = spread->lanes;
    entry->warp = access->warp;
    entry->time = access->record.time;
    entry->author = access->record.author;
    entry->action = access->record.action;
    entry->start = (uint32_t)access->object_offset;
    entry->size = (uint16_t)access->size;
    entry->is_asynchronous = access->issued;
    // Reads alone make no contact, so they are marked only once there is a write.
    if (!journal->has_writes && (entry->action & WRITES_FLAG)) {
        journal->has_writes = true;
        for (const Entry *read = journal->entries; read < entry; read++)
            makes_contact(journal, read);
    }
    if (journal->has_writes && UNLIKELY(makes_contact(journal, entry))) {
        journal_close(journal, access);
        return false;
    }
    journal->count++;
    return true;
}

// No entry races with another, so the race check asks for neither their values nor their objects.
void journal_close(Journal *journal, const Access *next)
{
    Access access = *next;
    access.issued = NULL;
    journal->is_open = false;
    for (uint32_t at = 0; at < journal->count; at++) {
        const Entry *entry = &journal->entries[at];
        access.warp = entry->warp;
        access.size = entry->size;
        access.record.time = entry->time;
        access.record.author = entry->author;
        access.record.action = entry->action;
        FOR_EACH_RUN(run, &entry->spread, entry->size) {
            run.offset += entry->start;
            race_log(&access, run);
        }
    }
}
