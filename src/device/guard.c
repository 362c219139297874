// Keeps the wanted and the actual protection of each page, and makes them agree.
#include "device/guard.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/list.h"
#include "device/fault.h"

// Each run of pages is a mapping, of which a process has about 65,000.
enum { MOST_RUNS = 1024 };

typedef enum { OPEN, READ_ONLY, CLOSED } Level;
static const int protections[] = {PROT_READ | PROT_WRITE, PROT_READ, PROT_NONE};

typedef struct {
    Allocation *allocation;
    uint64_t serial;
    uint8_t *wanted, *actual; // a Level for each page
    uint64_t page_count;
    uint64_t first_changed, end_changed;
    bool is_wanted;
} Guard;

static LIST(Guard) guards;

static uint64_t page_of(uint64_t offset)
{
    return offset / (uint64_t)getpagesize();
}

static Guard *find(const Allocation *allocation)
{
    FOR_EACH_ITEM(guard, &guards)
        if (guard->serial == allocation->serial)
            return guard;
    return NULL;
}

static void note_change(Guard *guard, uint64_t first_page, uint64_t end_page)
{
    guard->first_changed = LESSER(guard->first_changed, first_page);
    guard->end_changed = GREATER(guard->end_changed, end_page);
}

void guard_pages(Allocation *allocation, uint64_t first, uint64_t end, bool forbids_reads)
{
    Guard *guard = find(allocation);
    if (!guard) {
        uint64_t count = page_of(allocation->size - 1) + 1;
        LIST_ADD(&guards, (Guard){allocation, allocation->serial, allocate(count), allocate(count),
                                  count, count, 0});
        guard = &guards.items[guards.count - 1];
    }
    uint8_t level = forbids_reads ? CLOSED : READ_ONLY;
    for (uint64_t page = page_of(first); page < page_of(end); page++)
        guard->wanted[page] = GREATER(guard->wanted[page], level);
    note_change(guard, page_of(first), page_of(end));
    guard->is_wanted = true;
}

void guard_clear(void)
{
    FOR_EACH_ITEM(guard, &guards) {
        memset(guard->wanted, OPEN, guard->page_count);
        note_change(guard, 0, guard->page_count);
        guard->is_wanted = false;
    }
}

static bool protect(const Allocation *allocation, uint64_t first, uint64_t end, Level level)
{
    uint64_t size = (uint64_t)getpagesize();
    return mprotect((void *)(allocation->address + first * size), (end - first) * size,
                    protections[level]) == 0;
}

static void apply(Guard *guard)
{
    unsigned runs = 0;
    for (uint64_t first = guard->first_changed, end; first < guard->end_changed; first = end) {
        uint8_t level = guard->wanted[first];
        bool differs = false;
        for (end = first; end < guard->end_changed && guard->wanted[end] == level; end++)
            differs = differs || guard->actual[end] != level;
        if (level != OPEN && ++runs > MOST_RUNS)
            level = OPEN;
        if (differs && protect(guard->allocation, first, end, level))
            memset(guard->actual + first, level, end - first);
    }
    guard->first_changed = guard->page_count;
    guard->end_changed = 0;
}

void guard_apply(void)
{
    if (guards.count)
        fault_handler_install();
    for (size_t at = guards.count; at-- > 0;) {
        Guard *guard = &guards.items[at];
        bool is_live = guard->allocation->serial == guard->serial && !guard->allocation->is_freed;
        if (is_live)
            apply(guard);
        if (!is_live || !guard->is_wanted) {
            free(guard->wanted);
            free(guard->actual);
            *guard = guards.items[--guards.count];
        }
    }
}

bool guard_allows_reads(const Allocation *allocation, uint64_t offset)
{
    const Guard *guard = find(allocation);
    return guard && guard->actual[page_of(offset)] == READ_ONLY;
}

// Another thread may have opened the page since the fault, which is as good.
bool guard_open_page(const Allocation *allocation, uint64_t offset, bool is_brief)
{
    Guard *guard = find(allocation);
    uint64_t page = page_of(offset);
    if (guard) {
        guard->actual[page] = OPEN;
        guard->wanted[page] = is_brief ? guard->wanted[page] : OPEN;
        note_change(guard, page, page + 1);
    }
    return protect(allocation, page, page + 1, OPEN);
}
