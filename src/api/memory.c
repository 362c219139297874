// Calls that allocate and free.
#include "api/call.h"
#include "device/buffer.h"
#include "device/mapping.h"

static CUresult allocate_device(uint64_t *address, size_t size)
{
    return buffer_allocate(address, size, ALLOCATION_DEVICE, 0);
}

static CUresult allocate_managed(uint64_t *address, size_t size, unsigned flags)
{
    if (flags != CU_MEM_ATTACH_GLOBAL && flags != CU_MEM_ATTACH_HOST)
        return mistake(CUDA_ERROR_INVALID_VALUE, "pass cudaMemAttachGlobal (CU_MEM_ATTACH_GLOBAL)",
                       "%s is given the invalid flags %#x", caller()->name, flags);
    return buffer_allocate(address, size, ALLOCATION_MANAGED, flags);
}

static CUresult allocate_host_with(uint64_t *address, size_t size, unsigned flags)
{
    TRY(check_flags(flags,
                    cudaHostAllocPortable | cudaHostAllocMapped | cudaHostAllocWriteCombined));
    return buffer_allocate(address, size, ALLOCATION_PINNED, flags);
}

static CUresult allocate_host(uint64_t *address, size_t size)
{
    return allocate_host_with(address, size, 0);
}

static CUresult allocate_pitched(uint64_t *address, size_t *pitch, size_t width, size_t rows,
                                 unsigned element_size)
{
    if (element_size != 4 && element_size != 8 && element_size != 16)
        return mistake(CUDA_ERROR_INVALID_VALUE, "pass 4, 8 or 16",
                       "%s is given elements of %u bytes", caller()->name, element_size);
    return buffer_allocate_pitched(address, pitch, width, rows);
}

static CUresult allocate_3d(struct cudaPitchedPtr *result, struct cudaExtent extent)
{
    uint64_t address;
    size_t pitch, rows;
    if (__builtin_mul_overflow(extent.height, extent.depth, &rows))
        return CUDA_ERROR_OUT_OF_MEMORY;
    TRY(buffer_allocate_pitched(&address, &pitch, extent.width, rows));
    *result = (struct cudaPitchedPtr){(void *)address, pitch, extent.width, extent.height};
    return CUDA_SUCCESS;
}

static CUresult allocate_in_stream(uint64_t *address, size_t size, Stream *stream)
{
    return buffer_allocate_in_stream(address, size, pool_current(stream->context->device), stream);
}

static CUresult get_sizes(size_t *available, size_t *total)
{
    if (available)
        *available = DEVICE_MEMORY - buffers_size(context_current()->device);
    if (total)
        *total = DEVICE_MEMORY;
    return CUDA_SUCCESS;
}

static CUresult create_physical(Handle *handle, size_t size, const CUmemAllocationProp *properties)
{
    if (properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE)
        return unsupported_with("memory on the host");
    TRY(check_device(properties->location.id));
    return mapping_create(handle, size, properties);
}

static CUresult get_granularity(size_t *granularity)
{
    *granularity = MAPPING_GRANULARITY;
    return CUDA_SUCCESS;
}

const Call memory_calls[] = {
    CALL("cuMemAlloc_v2 cudaMalloc", "o", allocate_device, .is_unsafe = true),
    CALL("cuMemAllocPitch_v2", "oo", allocate_pitched, .is_unsafe = true),
    CALL("cudaMallocPitch", "oo", buffer_allocate_pitched, .is_unsafe = true),
    CALL("cudaMalloc3D", "o", allocate_3d, .is_unsafe = true),
    CALL("cuMemAllocManaged cudaMallocManaged", "o", allocate_managed, .is_unsafe = true),
    CALL("cuMemAllocHost_v2 cudaMallocHost", "o", allocate_host, .is_unsafe = true),
    CALL("cuMemHostAlloc cudaHostAlloc", "o", allocate_host_with, .is_unsafe = true),
    CALL("cuMemHostRegister+ cudaHostRegister", "o", buffer_register),
    CALL("cuMemAllocAsync cudaMallocAsync", "o.s", allocate_in_stream, NEEDS_HEALTH),
    CALL("cuMemAllocFromPoolAsync cudaMallocFromPoolAsync", "o.ps", buffer_allocate_in_stream,
         NEEDS_HEALTH),
    CALL("cuMemFree_v2 cudaFree", "", buffer_free, NEEDS_HEALTH, .is_unsafe = true),
    CALL("cuMemFreeHost cudaFreeHost", "", buffer_free_host, NEEDS_HEALTH, .is_unsafe = true),
    CALL("cuMemHostUnregister cudaHostUnregister", "o", buffer_unregister, NEEDS_HEALTH),
    CALL("cuMemFreeAsync cudaFreeAsync", ".s", buffer_free_in_stream, NEEDS_HEALTH),
    CALL("cuMemGetInfo_v2 cudaMemGetInfo", "", get_sizes),
    CALL("cuMemGetAllocationGranularity", "oo", get_granularity, NEEDS_HEALTH),
    CALL("cuMemAddressReserve", "o", mapping_reserve, NEEDS_HEALTH),
    CALL("cuMemAddressFree", "", mapping_unreserve, NEEDS_HEALTH),
    CALL("cuMemCreate", "o.o", create_physical, NEEDS_HEALTH),
    CALL("cuMemRelease", "", mapping_release, NEEDS_HEALTH),
    CALL("cuMemGetAllocationPropertiesFromHandle", "o", mapping_get_properties, NEEDS_HEALTH),
    CALL("cuMemMap", "", mapping_map, NEEDS_HEALTH),
    CALL("cuMemUnmap", "", mapping_unmap, NEEDS_HEALTH),
    CALL("cuMemSetAccess", "", mapping_check, NEEDS_HEALTH), // what is mapped may be used
    {0},
};
