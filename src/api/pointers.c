// Calls that ask about a pointer.
#include <string.h>

#include "api/call.h"
#include "device/buffer.h"
#include "device/registry.h"
#include "report/channel.h"

// Not a block of the device's heap, which the host knows nothing of.
static const Allocation *known_at(uint64_t address)
{
    const Allocation *allocation = buffer_at(address);
    return allocation && allocation->kind != ALLOCATION_HEAP ? allocation : NULL;
}

static const Owner *owner_of(const Allocation *allocation)
{
    static Context no_context;
    static const Owner of_reserved_range = {&no_context};
    return allocation->owner ? allocation->owner : &of_reserved_range;
}

static size_t attribute_size(CUpointer_attribute attribute)
{
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        return sizeof(uint64_t);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        return sizeof(int);
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
    case CU_POINTER_ATTRIBUTE_MAPPED:
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
    case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
        return sizeof(bool); // the manual says only "boolean", so no more may be written
    default:
        return 0;
    }
}

static uint64_t attribute_value(CUpointer_attribute attribute, const Allocation *allocation,
                                uint64_t address)
{
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        return owner_of(allocation)->pool ? 0 : owner_of(allocation)->context->handle;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return allocation_is_on_host(allocation) ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        return address;
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        return allocation_is_host_visible(allocation) ? address : 0;
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
        return allocation->serial;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        return allocation->kind == ALLOCATION_MANAGED;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return (uint64_t)owner_of(allocation)->context->device;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        return allocation->address;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        return allocation->size;
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
        return owner_of(allocation)->syncs_operations;
    case CU_POINTER_ATTRIBUTE_MAPPED:
        return true;
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
        return CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE;
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        return owner_of(allocation)->pool;
    default:
        return 0;
    }
}

// Unlike the call for one attribute, this one answers for any pointer.
static CUresult get_attributes(unsigned count, const CUpointer_attribute *attributes,
                               void **results, uint64_t address)
{
    const Allocation *allocation = known_at(address);
    for (unsigned at = 0; at < count; at++) {
        if (!attribute_size(attributes[at]))
            return unsupported_with("one of these attributes");
        if (!results[at])
            return mistake(CUDA_ERROR_INVALID_VALUE, "pass a variable's address for each attribute",
                           "%s is given a null pointer for result %u", caller()->name, at + 1);
        uint64_t value = allocation ? attribute_value(attributes[at], allocation, address) : 0;
        if (!allocation && attributes[at] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
            value = (uint64_t)CU_DEVICE_INVALID;
        memcpy(results[at], &value, attribute_size(attributes[at]));
    }
    return CUDA_SUCCESS;
}

static CUresult get_attribute(void *result, CUpointer_attribute attribute, uint64_t address)
{
    const Allocation *allocation = known_at(address);
    if (!allocation ||
        (attribute == CU_POINTER_ATTRIBUTE_HOST_POINTER && !allocation_is_host_visible(allocation)))
        return CUDA_ERROR_INVALID_VALUE;
    return get_attributes(1, &attribute, &result, address);
}

// Libraries try this on any pointer, so a failure is no mistake.
static CUresult set_attribute(const unsigned *value, CUpointer_attribute attribute,
                              uint64_t address)
{
    const Allocation *allocation = known_at(address);
    if (!allocation || attribute != CU_POINTER_ATTRIBUTE_SYNC_MEMOPS)
        return CUDA_ERROR_INVALID_VALUE;
    if (allocation->owner)
        allocation->owner->syncs_operations = *value;
    else
        report_notice("CU_POINTER_ATTRIBUTE_SYNC_MEMOPS has no effect on a reserved range");
    return CUDA_SUCCESS;
}

static CUresult describe_pointer(struct cudaPointerAttributes *result, void *pointer)
{
    const Allocation *allocation = known_at((uint64_t)pointer);
    result->type = !allocation                              ? cudaMemoryTypeUnregistered
                   : allocation_is_on_host(allocation)      ? cudaMemoryTypeHost
                   : allocation->kind == ALLOCATION_MANAGED ? cudaMemoryTypeManaged
                                                            : cudaMemoryTypeDevice;
    result->device = allocation ? owner_of(allocation)->context->device : cudaInvalidDeviceId;
    result->devicePointer = allocation ? pointer : NULL;
    result->hostPointer = result->type == cudaMemoryTypeDevice ? NULL : pointer;
    return CUDA_SUCCESS;
}

static CUresult get_range(uint64_t *start, size_t *size, uint64_t address)
{
    const Allocation *allocation = known_at(address);
    if (!allocation)
        return CUDA_ERROR_NOT_FOUND;
    if (start)
        *start = allocation->address;
    if (size)
        *size = allocation->size;
    return CUDA_SUCCESS;
}

static CUresult get_device_pointer(uint64_t *result, uint64_t address, unsigned flags)
{
    TRY(check_flags(flags, 0));
    const Allocation *allocation = known_at(address);
    if (!allocation || !allocation_is_host_visible(allocation))
        return CUDA_ERROR_INVALID_VALUE;
    *result = address;
    return CUDA_SUCCESS;
}

static CUresult get_host_flags(unsigned *flags, uint64_t address)
{
    const Allocation *allocation = known_at(address);
    if (!allocation || !allocation_is_on_host(allocation))
        return CUDA_ERROR_INVALID_VALUE;
    *flags = owner_of(allocation)->flags | cudaHostAllocMapped;
    return CUDA_SUCCESS;
}

static CUresult get_symbol_address(uint64_t *address, const void *symbol)
{
    Allocation *variable;
    TRY(registry_find_variable(symbol, &variable));
    *address = variable->address;
    return CUDA_SUCCESS;
}

static CUresult get_symbol_size(size_t *size, const void *symbol)
{
    Allocation *variable;
    TRY(registry_find_variable(symbol, &variable));
    *size = variable->size;
    return CUDA_SUCCESS;
}

const Call pointer_calls[] = {
    CALL("cuPointerGetAttribute", "o", get_attribute, NEEDS_INITIALIZATION),
    CALL("cuPointerGetAttributes", ".oo", get_attributes, NEEDS_INITIALIZATION),
    CALL("cuPointerSetAttribute", "o", set_attribute, NEEDS_HEALTH),
    CALL("cudaPointerGetAttributes", "o", describe_pointer, NEEDS_INITIALIZATION),
    CALL("cuMemGetAddressRange_v2", "", get_range, NEEDS_HEALTH),
    CALL("cuMemHostGetDevicePointer_v2 cudaHostGetDevicePointer", "o", get_device_pointer),
    CALL("cuMemHostGetFlags cudaHostGetFlags", "o", get_host_flags),
    CALL("cudaGetSymbolAddress", "o", get_symbol_address),
    CALL("cudaGetSymbolSize", "o", get_symbol_size),
    {0},
};
