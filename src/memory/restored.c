// A sorted list, in which an address belongs to the allocation before it or to the one after it.
#include "memory/restored.h"

#include "base/list.h"

typedef struct {
    Allocation *allocation;
    uint64_t reach_start, reach_end;
} Restored;

static LIST(Restored) restored;

void restored_add(Allocation *allocation, uint64_t reach_start, uint64_t reach_end)
{
    LIST_ADD(&restored, (Restored){allocation, reach_start, reach_end});
}

static Allocation *if_in_reach(size_t index, uint64_t address)
{
    const Restored *entry = index < restored.count ? &restored.items[index] : NULL;
    return entry && (allocation_contains(entry->allocation, address) ||
                     (entry->reach_start <= address && address < entry->reach_end))
               ? entry->allocation
               : NULL;
}

Allocation *restored_near(uint64_t address)
{
    size_t later = LIST_SEARCH(&restored, entry, entry->allocation->address > address);
    Allocation *before = if_in_reach(later - 1, address), *after = if_in_reach(later, address);
    return before && (!after || !before->is_freed || allocation_contains(before, address)) ? before
                                                                                           : after;
}
