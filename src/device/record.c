// Shows this device's memory to a snapshot.
#include "device/record.h"

#include <string.h>

#include "memory/territory.h"
#include "reproducer/snapshot.h"

static Snapshot *snapshot; // of the running launch

static bool find_object(uint64_t address, SavedObject *object)
{
    const Allocation *allocation = allocation_near(address);
    if (!allocation)
        return false;
    *object = (SavedObject){.kind = allocation->kind,
                            .address = allocation->address,
                            .size = allocation->size,
                            .is_freed = allocation->is_freed,
                            .name = allocation->name};
    territory_bounds(allocation->address, &object->reach_start, &object->reach_end);
    return true;
}

static bool read_object(const SavedObject *object, uint64_t offset, uint64_t length, uint8_t *bytes,
                        uint8_t *defined)
{
    const Allocation *allocation = allocation_near(object->address);
    uint64_t end = offset + length;
    if (!allocation || byte_set_find(&allocation->defined, offset, end, true) == end)
        return false;
    memcpy(bytes, allocation->bytes + offset, length);
    if (byte_set_has_all(&allocation->defined, offset, length))
        return true;
    for (uint64_t at = 0; at < length; at += 8)
        defined[at / 8] = (uint8_t)byte_set_bits(&allocation->defined, offset + at,
                                                 (unsigned)LESSER(length - at, 8));
    return true;
}

static void list_pools(SavedObject *object)
{
    object->pools = pools_of(allocation_near(object->address));
}

// The heap blocks that the launch makes itself are no part of what it started with.
static void add_reached(const Allocation *allocation)
{
    if (allocation->kind != ALLOCATION_HEAP)
        snapshot_extend(snapshot, allocation->address);
}

LaunchOutcome run_and_record(Launch *launch)
{
    static const MemoryView memory = {find_object, read_object, list_pools};
    Configuration configuration = {.grid = launch->grid,
                                   .block = launch->block,
                                   .cluster = launch->cluster,
                                   .dynamic_shared_size = launch->dynamic_shared_size,
                                   .is_cooperative = launch->is_cooperative,
                                   .multiprocessors = launch->multiprocessors,
                                   .resident_blocks = launch->resident_blocks,
                                   .heap_limit = launch->heap_limit,
                                   .heap_in_use = launch->heap->in_use};
    dump_ptx(launch->kernel);
    snapshot = launch->is_unselected
                   ? NULL
                   : snapshot_take(launch->kernel, configuration, launch->arguments, &memory);
    launch->will_access = snapshot ? add_reached : NULL;
    LaunchOutcome outcome = cpu_run(launch);
    snapshot_conclude(snapshot);
    return outcome;
}
