// Memory pools. They only keep accounts: reusing memory would hide stale pointers.
#pragma once

#include "device/handle.h"

typedef struct {
    Handle handle;
    int device;
    bool is_default;
    uint64_t most_bytes; // 0 for no limit
    uint64_t attributes[CU_MEMPOOL_ATTR_USED_MEM_HIGH + 1];
    uint32_t peers; // a bit for each other device that has access
} Pool;

Pool *pool_new(int device, uint64_t most_bytes);
CUresult pool_destroy(Pool *pool);
Pool *pool_default(int device);
Pool *pool_current(int device);
CUresult pool_set_current(int device, Pool *pool);

bool pool_has_room(const Pool *pool, uint64_t size);
void pool_account(Handle handle, int64_t change); // the pool may be gone, or the handle 0

CUresult pool_get_attribute(Pool *pool, CUmemPool_attribute attribute, void *value);
CUresult pool_set_attribute(Pool *pool, CUmemPool_attribute attribute, const void *value);
