// Follows whether each allocation of a graph is in use, and adds up those that are.
#include "device/graph_memory.h"

#include "device/buffer.h"

Allocation *graph_memory_at(uint64_t address)
{
    Allocation *allocation = allocation_near(address);
    return allocation && allocation->owner && allocation->owner->belongs_to_graph ? allocation
                                                                                  : NULL;
}

GraphAccount *graph_memory_account(int device)
{
    static GraphAccount accounts[MOST_DEVICES];
    return &accounts[device];
}

bool graph_memory_is_launched(uint64_t address)
{
    return graph_memory_at(address) && graph_memory_at(address)->owner->is_launched;
}

void graph_memory_set_launched(uint64_t address, bool is_launched)
{
    Allocation *allocation = graph_memory_at(address);
    if (!allocation || allocation->owner->is_launched == is_launched)
        return;
    allocation->owner->is_launched = is_launched;
    GraphAccount *account = graph_memory_account(allocation->owner->context->device);
    account->bytes += is_launched ? allocation->size : -allocation->size;
    account->most_bytes = GREATER(account->most_bytes, account->bytes);
}

void graph_memory_detach(Allocation *allocation)
{
    graph_memory_set_launched(allocation->address, false);
    allocation->owner->belongs_to_graph = false;
    allocation->is_freed = false;
}

void graph_memory_release(uint64_t address)
{
    Allocation *allocation = graph_memory_at(address);
    if (!allocation)
        return;
    bool is_in_use = allocation->owner->is_launched;
    graph_memory_detach(allocation);
    if (!is_in_use)
        buffer_finish_free(allocation, allocation->freed.host);
}
