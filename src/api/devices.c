// Calls that start CUDA and describe its devices.
#include <stdio.h>

#include "api/properties.h"

static CUresult initialize(unsigned flags)
{
    TRY(check_flags(flags, 0));
    return device_initialize();
}

static CUresult get_driver_version(int *version)
{
    *version = CUDA_VERSION;
    return CUDA_SUCCESS;
}

// The runtime's minor version is not known. The last of each major version stands for them all.
static CUresult get_runtime_version(int *version)
{
    unsigned runtime = caller()->runtime;
    *version = runtime == 11 ? 11080 : runtime == 12 ? 12090 : GREATER(CUDA_VERSION, 13000);
    return CUDA_SUCCESS;
}

static CUresult get_count(int *count)
{
    *count = device_count();
    return CUDA_SUCCESS;
}

static CUresult get_device(int *device, int ordinal)
{
    *device = ordinal;
    return CUDA_SUCCESS;
}

// All devices are alike.
static CUresult choose_device(int *device)
{
    return get_device(device, 0);
}

static CUresult get_name(char *name, int size)
{
    if (size <= 0)
        return CUDA_ERROR_INVALID_VALUE;
    model_name(name, (size_t)size);
    return CUDA_SUCCESS;
}

static CUresult get_uuid(CUuuid *uuid, int device)
{
    *uuid = model_uuid(device);
    return CUDA_SUCCESS;
}

static CUresult get_total_memory(size_t *size)
{
    *size = DEVICE_MEMORY;
    return CUDA_SUCCESS;
}

static CUresult get_attribute(int *value, CUdevice_attribute attribute, int device)
{
    return model_attribute(attribute, device, value) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult get_capability(int *major, int *minor)
{
    *major = (int)LIMIT(COMPUTE_CAPABILITY_MAJOR);
    *minor = (int)LIMIT(COMPUTE_CAPABILITY_MINOR);
    return CUDA_SUCCESS;
}

static CUresult get_bus_id(char *text, int size, int device)
{
    if (size <= 0)
        return CUDA_ERROR_INVALID_VALUE;
    int bus;
    model_attribute(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, device, &bus);
    snprintf(text, (size_t)size, "0000:%02X:00.0", bus);
    return CUDA_SUCCESS;
}

// The text is [domain:]bus:device[.function], in hexadecimal.
static CUresult get_by_bus_id(int *device, const char *text)
{
    char *end;
    long bus = strtol(text, &end, 16);
    if (*end != ':')
        return CUDA_ERROR_INVALID_VALUE;
    long second = strtol(end + 1, &end, 16);
    if (*end == ':')
        bus = second;
    for (int candidate = 0, own; device_exists(candidate); candidate++)
        if (model_attribute(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, candidate, &own) && own == bus)
            return get_device(device, candidate);
    return CUDA_ERROR_INVALID_DEVICE;
}

static CUresult can_access_peer(int *can, int device, int peer)
{
    *can = device != peer;
    return CUDA_SUCCESS;
}

static CUresult get_peer_attribute(int *value, CUdevice_P2PAttribute attribute, int from, int to)
{
    *value = attribute == CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED ||
             attribute == CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED;
    return from == to ? CUDA_ERROR_INVALID_DEVICE : CUDA_SUCCESS;
}

static CUresult get_priority_range(int *least, int *greatest)
{
    if (least)
        *least = 0;
    if (greatest)
        *greatest = GREATEST_PRIORITY;
    return CUDA_SUCCESS;
}

const Call device_calls[] = {
    CALL("cuInit", "", initialize, NEEDS_NOTHING),
    CALL("cuDriverGetVersion cudaDriverGetVersion", "o", get_driver_version, NEEDS_NOTHING),
    CALL("cudaRuntimeGetVersion", "o", get_runtime_version, NEEDS_NOTHING),
    CALL("cuDeviceGetCount cudaGetDeviceCount", "o", get_count, NEEDS_INITIALIZATION),
    CALL("cuDeviceGet", "oD", get_device, NEEDS_INITIALIZATION),
    CALL("cudaChooseDevice", "oo", choose_device, NEEDS_INITIALIZATION),
    CALL("cuDeviceGetName", "o.D", get_name, NEEDS_INITIALIZATION),
    CALL("cuDeviceGetUuid+", "oD", get_uuid, NEEDS_INITIALIZATION),
    CALL("cuDeviceTotalMem_v2", "oD", get_total_memory, NEEDS_INITIALIZATION),
    CALL("cuDeviceGetAttribute cudaDeviceGetAttribute", "o.D", get_attribute, NEEDS_INITIALIZATION),
    CALL("cudaGetDeviceProperties+", "oD", properties_get, NEEDS_INITIALIZATION),
    CALL("cuDeviceComputeCapability", "ooD", get_capability, NEEDS_INITIALIZATION),
    CALL("cuDeviceGetPCIBusId cudaDeviceGetPCIBusId", "o.D", get_bus_id, NEEDS_INITIALIZATION),
    CALL("cuDeviceGetByPCIBusId cudaDeviceGetByPCIBusId", "oo", get_by_bus_id,
         NEEDS_INITIALIZATION),
    CALL("cuDeviceCanAccessPeer cudaDeviceCanAccessPeer", "oDD", can_access_peer,
         NEEDS_INITIALIZATION),
    CALL("cuDeviceGetP2PAttribute cudaDeviceGetP2PAttribute", "o.DD", get_peer_attribute,
         NEEDS_INITIALIZATION),
    CALL("cuCtxGetStreamPriorityRange cudaDeviceGetStreamPriorityRange", "", get_priority_range),
    CALL("cuProfilerStart cuProfilerStop cudaProfilerStart cudaProfilerStop", "", accept_hint),
    {0},
};
