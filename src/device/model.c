// The presented device's attributes, after the table of technical specifications per compute
// capability in the CUDA programming guide.
#include "device/model.h"

#include <stdio.h>
#include <string.h>

#include "base/settings.h"
#include "check/shape.h"

typedef struct {
    unsigned from;                         // the first architecture that this row holds for
    int threads, blocks;                   // per multiprocessor
    int shared_kib, most_block_shared_kib; // per multiprocessor, and per block that asks for more
} Generation;

static const Generation generations[] = {
    {0, 2048, 32, 64, 48},    {70, 2048, 32, 96, 96},   {75, 1024, 16, 64, 64},
    {80, 2048, 32, 164, 163}, {86, 1536, 16, 100, 99},  {87, 1536, 16, 164, 163},
    {89, 1536, 24, 100, 99},  {90, 2048, 32, 228, 227}, {110, 1536, 24, 228, 227},
    {120, 1536, 24, 100, 99},
};

#define IS(name) [CU_DEVICE_ATTRIBUTE_##name]
// What is absent here and below is 0: the feature is not there.
static const int fixed[CU_DEVICE_ATTRIBUTE_MAX] = {
    IS(MAX_THREADS_PER_BLOCK) = MOST_BLOCK_THREADS,
    IS(MAX_BLOCK_DIM_X) = MOST_BLOCK_THREADS,
    IS(MAX_BLOCK_DIM_Y) = MOST_BLOCK_THREADS,
    IS(MAX_BLOCK_DIM_Z) = MOST_BLOCK_THREADS_Z,
    IS(MAX_GRID_DIM_X) = MOST_GRID_BLOCKS_X,
    IS(MAX_GRID_DIM_Y) = MOST_GRID_BLOCKS_YZ,
    IS(MAX_GRID_DIM_Z) = MOST_GRID_BLOCKS_YZ,
    IS(MAX_SHARED_MEMORY_PER_BLOCK) = 49152,
    IS(TOTAL_CONSTANT_MEMORY) = 65536,
    IS(WARP_SIZE) = 32,
    IS(MAX_PITCH) = INT32_MAX,
    IS(MAX_REGISTERS_PER_BLOCK) = 65536,
    IS(MAX_REGISTERS_PER_MULTIPROCESSOR) = 65536,
    IS(MULTIPROCESSOR_COUNT) = 132,
    IS(CLOCK_RATE) = 1980000,
    IS(MEMORY_CLOCK_RATE) = 2619000,
    IS(GLOBAL_MEMORY_BUS_WIDTH) = 5120,
    IS(L2_CACHE_SIZE) = 50 << 20,
    IS(MAX_PERSISTING_L2_CACHE_SIZE) = 30 << 20,
    IS(MAX_ACCESS_POLICY_WINDOW_SIZE) = 128 << 20,
    IS(SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO) = 2,
    IS(ASYNC_ENGINE_COUNT) = 3,
    IS(MEM_SYNC_DOMAIN_COUNT) = 1,
    IS(NUMA_ID) = -1,
    IS(GPU_OVERLAP) = 1,
    IS(CONCURRENT_KERNELS) = 1,
    IS(CAN_MAP_HOST_MEMORY) = 1,
    IS(UNIFIED_ADDRESSING) = 1,
    IS(STREAM_PRIORITIES_SUPPORTED) = 1,
    IS(GLOBAL_L1_CACHE_SUPPORTED) = 1,
    IS(LOCAL_L1_CACHE_SUPPORTED) = 1,
    IS(MANAGED_MEMORY) = 1,
    IS(CONCURRENT_MANAGED_ACCESS) = 1,
    IS(COMPUTE_PREEMPTION_SUPPORTED) = 1,
    IS(CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM) = 1,
    IS(COOPERATIVE_LAUNCH) = 1,
    IS(HOST_REGISTER_SUPPORTED) = 1,
    IS(MEMORY_POOLS_SUPPORTED) = 1,
    IS(VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) = 1,
    IS(CAN_TEX2D_GATHER) = 1,
    IS(CAN_USE_64_BIT_STREAM_MEM_OPS) = 1,
    IS(CAN_USE_STREAM_WAIT_VALUE_NOR) = 1,
    IS(GENERIC_COMPRESSION_SUPPORTED) = 1, // a hint, which no program can see the effect of
    IS(TEXTURE_ALIGNMENT) = 512,
    IS(TEXTURE_PITCH_ALIGNMENT) = 32,
    IS(SURFACE_ALIGNMENT) = 512,
    IS(MAXIMUM_TEXTURE1D_WIDTH) = 131072,
    IS(MAXIMUM_TEXTURE2D_WIDTH) = 131072,
    IS(MAXIMUM_TEXTURE2D_HEIGHT) = 65536,
    IS(MAXIMUM_TEXTURE3D_WIDTH) = 16384,
    IS(MAXIMUM_TEXTURE3D_HEIGHT) = 16384,
    IS(MAXIMUM_TEXTURE3D_DEPTH) = 16384,
    IS(MAXIMUM_TEXTURE1D_LAYERED_WIDTH) = 32768,
    IS(MAXIMUM_TEXTURE1D_LAYERED_LAYERS) = 2048,
    IS(MAXIMUM_TEXTURE2D_LAYERED_WIDTH) = 32768,
    IS(MAXIMUM_TEXTURE2D_LAYERED_HEIGHT) = 32768,
    IS(MAXIMUM_TEXTURE2D_LAYERED_LAYERS) = 2048,
    IS(MAXIMUM_TEXTURE2D_GATHER_WIDTH) = 32768,
    IS(MAXIMUM_TEXTURE2D_GATHER_HEIGHT) = 32768,
    IS(MAXIMUM_TEXTURECUBEMAP_WIDTH) = 32768,
    IS(MAXIMUM_TEXTURE1D_LINEAR_WIDTH) = 1 << 28,
    IS(MAXIMUM_TEXTURE2D_LINEAR_WIDTH) = 131072,
    IS(MAXIMUM_TEXTURE2D_LINEAR_HEIGHT) = 65000,
    IS(MAXIMUM_TEXTURE2D_LINEAR_PITCH) = 2097120,
    IS(MAXIMUM_TEXTURE3D_WIDTH_ALTERNATE) = 8192,
    IS(MAXIMUM_TEXTURE3D_HEIGHT_ALTERNATE) = 8192,
    IS(MAXIMUM_TEXTURE3D_DEPTH_ALTERNATE) = 32768,
    IS(MAXIMUM_TEXTURECUBEMAP_LAYERED_WIDTH) = 32768,
    IS(MAXIMUM_TEXTURECUBEMAP_LAYERED_LAYERS) = 2046,
    IS(MAXIMUM_TEXTURE1D_MIPMAPPED_WIDTH) = 32768,
    IS(MAXIMUM_TEXTURE2D_MIPMAPPED_WIDTH) = 32768,
    IS(MAXIMUM_TEXTURE2D_MIPMAPPED_HEIGHT) = 32768,
    IS(MAXIMUM_SURFACE1D_LAYERED_WIDTH) = 32768,
    IS(MAXIMUM_SURFACE1D_LAYERED_LAYERS) = 2048,
    IS(MAXIMUM_SURFACE2D_LAYERED_WIDTH) = 32768,
    IS(MAXIMUM_SURFACE2D_LAYERED_HEIGHT) = 32768,
    IS(MAXIMUM_SURFACE2D_LAYERED_LAYERS) = 2048,
    IS(MAXIMUM_SURFACECUBEMAP_WIDTH) = 32768,
    IS(MAXIMUM_SURFACECUBEMAP_LAYERED_WIDTH) = 32768,
    IS(MAXIMUM_SURFACECUBEMAP_LAYERED_LAYERS) = 2046,
    IS(MAXIMUM_SURFACE1D_WIDTH) = 32768,
    IS(MAXIMUM_SURFACE2D_WIDTH) = 131072,
    IS(MAXIMUM_SURFACE2D_HEIGHT) = 65536,
    IS(MAXIMUM_SURFACE3D_WIDTH) = 16384,
    IS(MAXIMUM_SURFACE3D_HEIGHT) = 16384,
    IS(MAXIMUM_SURFACE3D_DEPTH) = 16384,
};
#undef IS

static const Generation *generation(void)
{
    const Generation *found = &generations[COUNT_OF(generations) - 1];
    while (found->from > settings()->arch)
        found--;
    return found;
}

static int value_of(CUdevice_attribute attribute, int device)
{
    int arch = (int)settings()->arch;
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        return arch / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
        return arch % 10;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR:
        return generation()->threads;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR:
        return generation()->blocks;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR:
        return generation()->shared_kib << 10;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
        return generation()->most_block_shared_kib << 10;
    case CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK:
        return arch >= 80 ? 1024 : 0;
    case CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH:
    case CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED:
        return arch >= 90;
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID:
        return device + 1;
    case CU_DEVICE_ATTRIBUTE_MULTI_GPU_BOARD_GROUP_ID:
        return device;
    default:
        return fixed[attribute];
    }
}

bool model_attribute(CUdevice_attribute attribute, int device, int *value)
{
    if (attribute < 1 || attribute >= CU_DEVICE_ATTRIBUTE_MAX)
        return false;
    *value = value_of(attribute, device);
    return true;
}

uint32_t model_limit(CUdevice_attribute attribute)
{
    return (uint32_t)value_of(attribute, 0);
}

void model_name(char *name, size_t size)
{
    snprintf(name, size, "warpsan CPU engine (sm_%u)", settings()->arch);
}

CUuuid model_uuid(int device)
{
    CUuuid uuid = {"warpsan-device-"};
    uuid.bytes[sizeof uuid.bytes - 1] = (char)('a' + device);
    return uuid;
}

// Registers set no limit: at REGISTERS_PER_THREAD a full multiprocessor has enough.
uint32_t model_resident_blocks(uint64_t threads, uint64_t shared_size)
{
    if (!threads || threads > LIMIT(MAX_THREADS_PER_BLOCK) ||
        shared_size > LIMIT(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN))
        return 0;
    uint64_t by_threads = LIMIT(MAX_THREADS_PER_MULTIPROCESSOR) / align_up(threads, 32);
    uint64_t shared = align_up(shared_size + LIMIT(RESERVED_SHARED_MEMORY_PER_BLOCK), 128);
    uint64_t by_shared = LIMIT(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) / GREATER(shared, 1);
    uint64_t blocks = LESSER(by_threads, by_shared);
    return (uint32_t)LESSER(blocks, LIMIT(MAX_BLOCKS_PER_MULTIPROCESSOR));
}
