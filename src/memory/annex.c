// A sorted list of reservations. Vacant ones are kept for a while, so that stale pointers stay
// stale.
#include "memory/annex.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "base/list.h"
#include "memory/layout.h"

enum { LEAST_MARGIN = 256 << 10, MOST_MARGIN = 16 << 20, MOST_VACANT_BYTES = 256 << 20 };

typedef struct {
    Territory territory; // first
    uint64_t start, end;
} Annex;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST(Annex *) annexes; // by address
static atomic_bool has_any;
static Territories vacant;
static uint64_t vacant_bytes;
static Territories unreserved; // never freed, since the records of old allocations point to them

// The index of the first annex that ends after `address`.
static size_t find(uint64_t address)
{
    return LIST_SEARCH(&annexes, annex, (*annex)->end > address);
}

static void give_back_until(uint64_t most_bytes)
{
    while (vacant_bytes > most_bytes) {
        Annex *annex = (Annex *)territories_take(&vacant);
        LIST_REMOVE(&annexes, find(annex->start));
        munmap((void *)annex->start, annex->end - annex->start);
        vacant_bytes -= annex->end - annex->start;
        territories_add(&unreserved, &annex->territory);
    }
}

Territory *annex_claim(uint64_t size, uint64_t alignment, uint64_t *address)
{
    if (size > TERRITORY_SPACE)
        return NULL;
    uint64_t page = (uint64_t)getpagesize(), pages = align_up(size, page);
    uint64_t margin = LESSER(GREATER(pages, LEAST_MARGIN), MOST_MARGIN);
    uint64_t width = margin + pages + margin + GREATER(alignment, page);
    pthread_mutex_lock(&lock);
    uint64_t start = (uint64_t)layout_reserve(0, width, 0);
    if (!start) {
        give_back_until(0);
        start = (uint64_t)layout_reserve(0, width, 0);
    }
    Annex *annex = NULL;
    if (start) {
        annex = unreserved.oldest ? (Annex *)territories_take(&unreserved) : NEW(Annex);
        annex->start = start;
        annex->end = start + width;
        LIST_INSERT(&annexes, find(start), annex);
        has_any = true;
        *address = align_up(start + margin, alignment);
    }
    pthread_mutex_unlock(&lock);
    return (Territory *)annex;
}

void annex_vacate(Territory *territory)
{
    const Annex *annex = (Annex *)territory;
    pthread_mutex_lock(&lock);
    give_back_until(MOST_VACANT_BYTES);
    territories_add(&vacant, territory);
    vacant_bytes += annex->end - annex->start;
    pthread_mutex_unlock(&lock);
}

Territory *annex_at(uint64_t address, uint64_t *start, uint64_t *end)
{
    if (!has_any)
        return NULL;
    pthread_mutex_lock(&lock);
    size_t at = find(address);
    Annex *annex =
        at < annexes.count && annexes.items[at]->start <= address ? annexes.items[at] : NULL;
    if (annex) {
        *start = annex->start;
        *end = annex->end;
    }
    pthread_mutex_unlock(&lock);
    return (Territory *)annex;
}
