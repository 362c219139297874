// Keeps a hash of the start of each unfinished copy's source.
#include "gpu/shadow/staging.h"

#include <stdatomic.h>

#include "base/map.h"
#include "gpu/records.h"
#include "gpu/shadow/layout.h"
#include "gpu/shadow/precedence.h"

enum { MOST_HASHED_BYTES = 16 << 10 };

typedef struct {
    Party copy;
    uint64_t serial; // of the allocation; 0 if nothing is watched
    uint64_t address, length, hash;
} Watch;

static Watch watches[TURN_COUNT]; // under the records' lock
static atomic_bool is_all_excused;

static const Record *watchable(uint64_t address)
{
    const Record *record = is_all_excused ? NULL : record_near(address);
    return record && record->allocation.kind == ALLOCATION_PINNED && !record->allocation.is_freed &&
                   !record->has_other_writers
               ? record
               : NULL;
}

static uint64_t hash_of(const Watch *watch)
{
    return hash_bytes((const void *)watch->address, watch->length, 0);
}

void staging_watch(unsigned turn, Party copy, uint64_t address, uint64_t length)
{
    records_lock();
    const Record *record = watchable(address);
    if (record) {
        Watch *watch = &watches[turn];
        *watch =
            (Watch){copy, record->allocation.serial, address, LESSER(length, MOST_HASHED_BYTES)};
        watch->hash = hash_of(watch);
    }
    records_unlock();
}

// A writer is excused, or has waited for the copy, before it writes. So both are asked again after
// a change has been seen.
void staging_check(void)
{
    uint64_t unfinished = precedence_unfinished();
    records_lock();
    for (unsigned turn = 0; turn < TURN_COUNT; turn++) {
        Watch *watch = &watches[turn];
        const Record *record =
            watch->serial && unfinished >> turn & 1 ? watchable(watch->address) : NULL;
        bool is_watched = record && record->allocation.serial == watch->serial;
        if (is_watched && hash_of(watch) == watch->hash)
            continue;
        watch->serial = 0;
        if (is_watched && !is_all_excused && precedence_unfinished() >> turn & 1) {
            uint64_t first = watch->address - record->allocation.address;
            stream_race_report_change(watch->copy, &record->allocation, first,
                                      first + watch->length, false);
        }
    }
    records_unlock();
}

void staging_excuse(uint64_t address)
{
    records_lock();
    Record *record = record_near(address);
    if (record)
        record->has_other_writers = true;
    records_unlock();
}

void staging_excuse_all(void)
{
    is_all_excused = true;
}
