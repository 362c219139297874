// Calls about memory pools.
#include "api/call.h"
#include "device/pool.h"

static CUresult create(Handle *handle, const CUmemPoolProps *properties)
{
    if (properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
        properties->allocType != CU_MEM_ALLOCATION_TYPE_PINNED)
        return unsupported_with("a pool of host or managed memory");
    TRY(check_device(properties->location.id));
    *handle = pool_new(properties->location.id, properties->maxSize)->handle;
    return CUDA_SUCCESS;
}

static CUresult get_default(Handle *handle, int device)
{
    *handle = pool_default(device)->handle;
    return CUDA_SUCCESS;
}

static CUresult get_current(Handle *handle, int device)
{
    *handle = pool_current(device)->handle;
    return CUDA_SUCCESS;
}

static CUresult set_access(Pool *pool, const CUmemAccessDesc *grants, size_t count)
{
    for (const CUmemAccessDesc *grant = grants; grant < grants + count; grant++) {
        TRY(check_device(grant->location.id));
        uint32_t bit = 1U << grant->location.id;
        pool->peers = grant->flags ? pool->peers | bit : pool->peers & ~bit;
    }
    return CUDA_SUCCESS;
}

static CUresult get_access(CUmemAccess_flags *flags, const Pool *pool,
                           const CUmemLocation *location)
{
    if (!device_exists(location->id))
        return CUDA_ERROR_INVALID_DEVICE;
    bool has_access = location->id == pool->device || pool->peers >> location->id & 1;
    *flags = has_access ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_NONE;
    return CUDA_SUCCESS;
}

const Call pool_calls[] = {
    CALL("cuMemPoolCreate cudaMemPoolCreate", "oo", create, NEEDS_HEALTH),
    CALL("cuMemPoolDestroy cudaMemPoolDestroy", "p", pool_destroy, NEEDS_HEALTH),
    CALL("cuDeviceGetDefaultMemPool cudaDeviceGetDefaultMemPool", "oD", get_default, NEEDS_HEALTH),
    CALL("cuDeviceGetMemPool cudaDeviceGetMemPool", "oD", get_current, NEEDS_HEALTH),
    CALL("cuDeviceSetMemPool cudaDeviceSetMemPool", "dp", pool_set_current, NEEDS_HEALTH),
    CALL("cuMemPoolGetAttribute cudaMemPoolGetAttribute", "p.o", pool_get_attribute, NEEDS_HEALTH),
    CALL("cuMemPoolSetAttribute cudaMemPoolSetAttribute", "p.o", pool_set_attribute, NEEDS_HEALTH),
    CALL("cuMemPoolSetAccess cudaMemPoolSetAccess", "po", set_access, NEEDS_HEALTH),
    CALL("cuMemPoolGetAccess cudaMemPoolGetAccess", "opo", get_access, NEEDS_HEALTH),
    CALL("cuMemPoolTrimTo cudaMemPoolTrimTo", "p", accept_hint, NEEDS_HEALTH),
    CALL("cuDeviceGraphMemTrim cudaDeviceGraphMemTrim", "d", accept_hint, NEEDS_HEALTH),
    {0},
};
