// The accounts and attributes of memory pools.
#include "device/pool.h"

#include <stdlib.h>
#include <string.h>

#include "device/model.h"

static Pool *defaults[MOST_DEVICES];
static Handle chosen[MOST_DEVICES];

Pool *pool_new(int device, uint64_t most_bytes)
{
    Pool *pool = NEW(Pool);
    *pool = (Pool){.device = device, .most_bytes = most_bytes};
    for (int attribute = 1; attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD; attribute++)
        pool->attributes[attribute] = 1;
    pool->handle = handle_open(HANDLE_POOL, pool);
    return pool;
}

CUresult pool_destroy(Pool *pool)
{
    if (pool->is_default)
        return mistake(CUDA_ERROR_INVALID_VALUE, "destroy only the pools that you created",
                       "%s is given a device's default pool", caller()->name);
    handle_close(pool->handle);
    free(pool);
    return CUDA_SUCCESS;
}

Pool *pool_default(int device)
{
    if (!defaults[device]) {
        defaults[device] = pool_new(device, 0);
        defaults[device]->is_default = true;
    }
    return defaults[device];
}

Pool *pool_current(int device)
{
    Pool *pool = handle_object(HANDLE_POOL, chosen[device]);
    return pool ? pool : pool_default(device);
}

CUresult pool_set_current(int device, Pool *pool)
{
    if (pool->device != device)
        return mistake(CUDA_ERROR_INVALID_VALUE, "create a pool for each device",
                       "%s is given a pool of device %d for device %d", caller()->name,
                       pool->device, device);
    chosen[device] = pool->handle;
    return CUDA_SUCCESS;
}

bool pool_has_room(const Pool *pool, uint64_t size)
{
    uint64_t used = pool->attributes[CU_MEMPOOL_ATTR_USED_MEM_CURRENT];
    return !pool->most_bytes || size <= pool->most_bytes - used;
}

void pool_account(Handle handle, int64_t change)
{
    Pool *pool = handle_object(HANDLE_POOL, handle);
    if (!pool)
        return;
    uint64_t *values = pool->attributes;
    uint64_t used = values[CU_MEMPOOL_ATTR_USED_MEM_CURRENT] += (uint64_t)change;
    values[CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT] = used;
    values[CU_MEMPOOL_ATTR_USED_MEM_HIGH] = GREATER(values[CU_MEMPOOL_ATTR_USED_MEM_HIGH], used);
    values[CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH] =
        GREATER(values[CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH], used);
}

static bool is_attribute(CUmemPool_attribute attribute)
{
    return attribute >= 1 && attribute <= CU_MEMPOOL_ATTR_USED_MEM_HIGH;
}

// The switches come first, and are ints.
static size_t size_of(CUmemPool_attribute attribute)
{
    return attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD ? sizeof(int) : sizeof(uint64_t);
}

CUresult pool_get_attribute(Pool *pool, CUmemPool_attribute attribute, void *value)
{
    if (!is_attribute(attribute))
        return CUDA_ERROR_INVALID_VALUE;
    memcpy(value, &pool->attributes[attribute], size_of(attribute));
    return CUDA_SUCCESS;
}

CUresult pool_set_attribute(Pool *pool, CUmemPool_attribute attribute, const void *value)
{
    if (!is_attribute(attribute) || attribute == CU_MEMPOOL_ATTR_USED_MEM_CURRENT ||
        attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)
        return mistake(
            CUDA_ERROR_INVALID_VALUE,
            "only the reuse switches, the release threshold and the high marks can be set",
            "%s cannot set attribute %d", caller()->name, attribute);
    memcpy(&pool->attributes[attribute], value, size_of(attribute));
    pool_account(pool->handle, 0);
    return CUDA_SUCCESS;
}
