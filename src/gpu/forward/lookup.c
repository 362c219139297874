// Calls that hand out functions, and the one answer about the device that the engine changes.
#include "entry/entry.h"
#include "gpu/forward/forward.h"

extern const char driver_stubs[];

// The driver picks the revision. A function that this build's headers do not list goes unwatched.
static CUresult get_address(Request *request)
{
    TRY(forward(request));
    const void **function = (const void **)request->words[1];
    for (unsigned entry = 0; *function && entry < ENTRY_COUNT; entry++) {
        if (driver_function(entry) == *function) {
            *function = driver_stubs + (size_t)entry * STUB_SIZE;
            break;
        }
    }
    return CUDA_SUCCESS;
}

// As on the CPU engine, a kernel that uses ordinary host memory has a fault, so a program must not
// be told that it may.
static CUresult get_attribute(Request *request)
{
    TRY(forward(request));
    CUdevice_attribute attribute = (CUdevice_attribute)request->words[1];
    if (attribute == CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS ||
        attribute == CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES)
        *(int *)request->words[0] = 0;
    return CUDA_SUCCESS;
}

const Interception lookup_interceptions[] = {
    {"cuGetProcAddress cuGetProcAddress_v2", get_address},
    {"cuDeviceGetAttribute", get_attribute},
    {0},
};
