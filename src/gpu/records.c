// Finds records by slot inside the region, and by binary search outside it.
#include "gpu/records.h"

#include <pthread.h>
#include <string.h>

#include "base/list.h"

// While the region is nearly empty, allocations lie so far apart that a 32-bit index of 4-byte
// elements cannot reach the next.
enum { ROOMY_SLOTS = 32, ROOMY_SHARE = 256, PLACEMENT_GRAIN = 2 << 20 };

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static Region region;
static Record **slots; // slot 0 is the engine's own
static uint32_t next_slot = 1;
static uint64_t last_serial;
static LIST(Record *) foreign; // by address
static LIST(Bounds) open_ranges;

void records_lock(void)
{
    pthread_mutex_lock(&lock);
}

void records_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

void records_use_region(Region chosen)
{
    slots = NEW_ARRAY(Record *, chosen.slot_count);
    region = chosen;
}

bool region_holds(uint64_t address)
{
    return (address - region.start) >> region.slot_shift < region.slot_count;
}

static Record *new_record(AllocationKind kind, uint64_t address, uint64_t size)
{
    Record *record = NEW(Record);
    record->allocation.kind = kind;
    record->allocation.address = address;
    record->allocation.size = size;
    record->allocation.serial = ++last_serial;
    return record;
}

// 0 if there is no such run.
static uint32_t find_slots(uint64_t count)
{
    uint32_t at = next_slot, run = 0;
    for (uint64_t tries = 0; tries < 2 * (uint64_t)region.slot_count; tries++, at++) {
        if (at >= region.slot_count)
            at = 1, run = 0;
        run = slots[at] && !slots[at]->allocation.is_freed ? 0 : run + 1;
        if (run == count)
            return at + 1 - run;
    }
    return 0;
}

static void evict(Record *record)
{
    for (uint32_t at = 0; at < record->slot_count; at++)
        slots[record->first_slot + at] = NULL;
    free(record);
}

Record *records_place(uint64_t size)
{
    uint64_t width = UINT64_C(1) << region.slot_shift;
    if (size >> region.slot_shift >= region.slot_count)
        return NULL;
    uint64_t count = (3 * size + width / 2 + PLACEMENT_GRAIN + width - 1) / width;
    if (last_serial < region.slot_count / ROOMY_SHARE)
        count += ROOMY_SLOTS;
    uint32_t first = find_slots(count);
    if (!first)
        return NULL;
    uint64_t lead = (count * width - size) / 2 / PLACEMENT_GRAIN * PLACEMENT_GRAIN;
    Record *record = new_record(ALLOCATION_DEVICE, region.start + first * width + lead, size);
    record->first_slot = first;
    record->slot_count = (uint32_t)count;
    for (next_slot = first; next_slot < first + count; next_slot++) {
        if (slots[next_slot])
            evict(slots[next_slot]);
        slots[next_slot] = record;
    }
    return record;
}

static uint64_t end_of(const Record *record)
{
    return record->allocation.address + record->allocation.size + record->gap;
}

// The index of the first that ends after `address`.
static size_t find_foreign(uint64_t address)
{
    size_t first = 0;
    for (size_t count = foreign.count; count; count /= 2)
        if (end_of(foreign.items[first + count / 2]) <= address)
            first += count-- / 2 + 1;
    return first;
}

void records_forget_foreign(uint64_t address, uint64_t size)
{
    size_t first = find_foreign(address), end = first;
    for (; end < foreign.count && foreign.items[end]->allocation.address < address + size; end++)
        free(foreign.items[end]);
    if (end > first)
        memmove(&foreign.items[first], &foreign.items[end], (foreign.count - end) * sizeof(void *));
    foreign.count -= end - first;
}

Record *records_add_foreign(AllocationKind kind, uint64_t address, uint64_t size, uint64_t gap)
{
    records_forget_foreign(address, size + gap);
    Record *record = new_record(kind, address, size);
    record->gap = gap;
    size_t at = find_foreign(address);
    LIST_ADD(&foreign, record);
    memmove(&foreign.items[at + 1], &foreign.items[at], (foreign.count - 1 - at) * sizeof(void *));
    return foreign.items[at] = record;
}

Record *record_near(uint64_t address)
{
    if (region_holds(address))
        return slots[(address - region.start) >> region.slot_shift];
    size_t at = find_foreign(address);
    return at < foreign.count && foreign.items[at]->allocation.address <= address
               ? foreign.items[at]
               : NULL;
}

Allocation *allocation_near(uint64_t address)
{
    return (Allocation *)record_near(address);
}

bool records_forget_open(Bounds range)
{
    size_t count = open_ranges.count;
    for (size_t at = count; at--;)
        if (open_ranges.items[at].start < range.end && range.start < open_ranges.items[at].end)
            open_ranges.items[at] = open_ranges.items[--open_ranges.count];
    return open_ranges.count < count;
}

void records_add_open(Bounds range)
{
    records_forget_open(range);
    LIST_ADD(&open_ranges, range);
}

Bounds records_open_around(uint64_t address)
{
    FOR_EACH_ITEM(range, &open_ranges)
        if (range->start <= address && address < range->end)
            return *range;
    return (Bounds){0};
}

Bounds records_clip(Bounds bounds, uint64_t address)
{
    size_t at = find_foreign(address);
    if (at > 0)
        bounds.start = GREATER(bounds.start, end_of(foreign.items[at - 1]));
    if (at < foreign.count)
        bounds.end = LESSER(bounds.end, foreign.items[at]->allocation.address);
    return bounds;
}

static int compare_ages(const void *left, const void *right)
{
    uint64_t one = ((const Record *)left)->allocation.serial;
    uint64_t other = ((const Record *)right)->allocation.serial;
    return (one > other) - (one < other);
}

Record *records_list(size_t *count)
{
    LIST(Record) live = {0};
    records_lock();
    for (uint32_t at = 0; at < region.slot_count; at++)
        if (slots[at] && slots[at]->first_slot == at && !slots[at]->allocation.is_freed)
            LIST_ADD(&live, *slots[at]);
    FOR_EACH_ITEM(record, &foreign)
        if (!(*record)->allocation.is_freed)
            LIST_ADD(&live, **record);
    records_unlock();
    if (live.count)
        qsort(live.items, live.count, sizeof(Record), compare_ages);
    *count = live.count;
    return live.items;
}
