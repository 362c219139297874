// Shows the GPU's memory to a snapshot. It does not tell which bytes were never written.
#include "gpu/capture.h"

#include <pthread.h>
#include <string.h>

#include "base/settings.h"
#include "gpu/records.h"

static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
static LIST(SavedObject) variables; // of the kernel's module

static bool find_object(uint64_t address, SavedObject *object)
{
    FOR_EACH_ITEM(variable, &variables) {
        if (address - variable->address < variable->size) {
            *object = *variable;
            return true;
        }
    }
    records_lock();
    const Record *record = record_near(address);
    if (record) {
        const Region *region = engine_region();
        const Allocation *allocation = &record->allocation;
        uint64_t start = record->slot_count
                             ? region->start + ((uint64_t)record->first_slot << region->slot_shift)
                             : allocation->address;
        uint64_t length = record->slot_count ? (uint64_t)record->slot_count << region->slot_shift
                                             : allocation->size + record->gap;
        *object = (SavedObject){allocation->kind, allocation->address, allocation->size, start,
                                start + length,   allocation->is_freed};
    }
    records_unlock();
    return record;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is MemoryView's
static bool read_object(const SavedObject *object, uint64_t offset, uint64_t length, uint8_t *bytes,
                        uint8_t *defined)
{
    (void)defined;
    return DRIVER(cuMemcpy)((CUdeviceptr)bytes, object->address + offset, length) == CUDA_SUCCESS;
}

static void locate_variables(const PtxModule *ptx, void *function)
{
    CUmodule module = NULL;
    CUfunction loaded = function;
    if (DRIVER(cuFuncGetModule)(&module, loaded) != CUDA_SUCCESS &&
        DRIVER(cuKernelGetFunction)(&loaded, function) == CUDA_SUCCESS)
        DRIVER(cuFuncGetModule)(&module, loaded);
    variables.count = 0;
    for (uint32_t at = 0; module && at < ptx->variable_count; at++) {
        PtxVariable *variable = ptx->variables[at];
        bool is_constant = variable->space == PTX_SPACE_CONST;
        CUdeviceptr address;
        if ((!is_constant && variable->space != PTX_SPACE_GLOBAL) ||
            DRIVER(cuModuleGetGlobal)(&address, NULL, module, variable->name) != CUDA_SUCCESS)
            continue;
        variable->address = address;
        LIST_ADD(&variables, (SavedObject){is_constant ? ALLOCATION_CONSTANT : ALLOCATION_VARIABLE,
                                           address, variable->size, .name = variable->name});
    }
}

static Configuration configuration_of(const PtxFunction *kernel, const CUlaunchConfig *config)
{
    enum { BLOCKS_PER_MULTIPROCESSOR = 32 }; // at the most
    Configuration result = {.grid = {config->gridDimX, config->gridDimY, config->gridDimZ},
                            .block = {config->blockDimX, config->blockDimY, config->blockDimZ},
                            .dynamic_shared_size = config->sharedMemBytes};
    Dim3 cluster = kernel->required_cluster;
    for (unsigned at = 0; config->attrs && at < config->numAttrs; at++) {
        const CUlaunchAttributeValue *value = &config->attrs[at].value;
        if (config->attrs[at].id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
            result.is_cooperative = value->cooperative;
        if (config->attrs[at].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            cluster = (Dim3){value->clusterDim.x, value->clusterDim.y, value->clusterDim.z};
    }
    result.cluster = (Dim3){GREATER(cluster.x, 1), GREATER(cluster.y, 1), GREATER(cluster.z, 1)};
    size_t heap_limit = 0;
    DRIVER(cuCtxGetLimit)(&heap_limit, CU_LIMIT_MALLOC_HEAP_SIZE);
    result.multiprocessors = engine_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    result.resident_blocks = result.multiprocessors * BLOCKS_PER_MULTIPROCESSOR;
    result.heap_limit = heap_limit;
    return result;
}

Snapshot *capture_before(const GpuKernel *kernel, const GpuLaunch *launch)
{
    static const MemoryView memory = {find_object, read_object};
    if (!settings()->capture_folder || engine_is_capturing(launch->config->hStream) ||
        DRIVER(cuStreamSynchronize)(launch->config->hStream) != CUDA_SUCCESS)
        return NULL;
    PtxFunction *function = kernel->function;
    uint8_t *arguments = allocate(function->parameter_size + 1);
    Snapshot *snapshot = NULL;
    pthread_mutex_lock(&one_at_a_time);
    if (arguments_pack(arguments, function, launch)) {
        locate_variables(function->module, launch->function);
        snapshot =
            snapshot_take(function, configuration_of(function, launch->config), arguments, &memory);
    }
    if (!snapshot)
        pthread_mutex_unlock(&one_at_a_time);
    free(arguments);
    return snapshot;
}

// A kernel waits until its finding has been reported. Its error stays for the program to get.
void capture_after(Snapshot *snapshot, const GpuLaunch *launch)
{
    DRIVER(cuStreamSynchronize)(launch->config->hStream);
    snapshot_conclude(snapshot);
    pthread_mutex_unlock(&one_at_a_time);
}
