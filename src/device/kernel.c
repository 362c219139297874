// A kernel's attributes: what its PTX says, unless the program has set them.
#include "device/kernel.h"

#include "base/settings.h"

enum { PORTABLE_CLUSTER = 8, LARGEST_CLUSTER = 16 };

static int most_threads(const PtxFunction *function)
{
    Dim3 bound = function->required_threads.x ? function->required_threads : function->most_threads;
    uint64_t limit = LIMIT(MAX_THREADS_PER_BLOCK);
    return (int)(bound.x ? LESSER(dim3_volume(bound), limit) : limit);
}

static int constant_size(const PtxModule *module)
{
    uint64_t size = 0;
    for (uint32_t at = 0; at < module->variable_count; at++)
        if (module->variables[at]->space == PTX_SPACE_CONST)
            size += module->variables[at]->size;
    return (int)size;
}

int kernel_attribute(const Kernel *kernel, const PtxKernel *reach, CUfunction_attribute attribute)
{
    const PtxFunction *function = reach->functions[0];
    for (size_t at = kernel->settings.count; at--;) {
        const KernelSetting *setting = &kernel->settings.items[at];
        if (setting->attribute == attribute &&
            (setting->device == EVERY_DEVICE || setting->device == context_current()->device))
            return setting->value;
    }
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
        return most_threads(function);
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES:
        return (int)reach->static_shared_size;
    case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES:
        return constant_size(function->module);
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES:
        return (int)reach->local_size;
    case CU_FUNC_ATTRIBUTE_NUM_REGS:
        return REGISTERS_PER_THREAD;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
        return (int)function->module->target;
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION:
        return (int)GREATER(settings()->arch, function->module->target);
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
        return GREATER((int)LIMIT(MAX_SHARED_MEMORY_PER_BLOCK) - (int)reach->static_shared_size, 0);
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
        return -1;
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH:
        return (int)function->required_cluster.x;
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT:
        return (int)function->required_cluster.y;
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH:
        return (int)function->required_cluster.z;
    default:
        return 0;
    }
}

CUresult kernel_get_attribute(int *value, CUfunction_attribute attribute, Kernel *kernel)
{
    const PtxKernel *reach;
    if ((unsigned)attribute >= CU_FUNC_ATTRIBUTE_MAX)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(kernel_reach(kernel, &reach));
    *value = kernel_attribute(kernel, reach, attribute);
    return CUDA_SUCCESS;
}

CUresult kernel_set_attribute(Kernel *kernel, CUfunction_attribute attribute, int value, int device)
{
    // Clients try the attributes of newer drivers to learn whether this is one.
    if (attribute >= CU_FUNC_ATTRIBUTE_MAX)
        return CUDA_ERROR_INVALID_VALUE;
    if (attribute < CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
        return mistake(CUDA_ERROR_INVALID_VALUE,
                       "only the attributes for shared memory and clusters can be set",
                       "%s cannot set attribute %d", caller()->name, attribute);
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
        int static_size;
        TRY(kernel_get_attribute(&static_size, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, kernel));
        int most = (int)LIMIT(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) - static_size;
        if (value < 0 || value > most)
            return mistake(CUDA_ERROR_INVALID_VALUE,
                           "ask for no more than the device's sharedMemPerBlockOptin, less the "
                           "kernel's static shared memory",
                           "%s asks for %d bytes of dynamic shared memory, but `%s` can have %d",
                           caller()->name, value, kernel->name, most);
    }
    if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT &&
        (value < -1 || value > 100))
        return mistake(CUDA_ERROR_INVALID_VALUE, "give a percentage, or -1 for the default",
                       "%s is given a carveout of %d", caller()->name, value);
    for (size_t at = kernel->settings.count; at--;)
        if (kernel->settings.items[at].attribute == attribute &&
            kernel->settings.items[at].device == device)
            LIST_REMOVE(&kernel->settings, at);
    LIST_ADD(&kernel->settings, (KernelSetting){device, attribute, value});
    return CUDA_SUCCESS;
}

uint32_t kernel_largest_cluster(const Kernel *kernel, const PtxKernel *reach)
{
    bool may_be_large =
        kernel_attribute(kernel, reach, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED);
    return !LIMIT(CLUSTER_LAUNCH) ? 1 : may_be_large ? LARGEST_CLUSTER : PORTABLE_CLUSTER;
}

CUresult kernel_parameter(Kernel *kernel, size_t index, size_t *offset, size_t *size)
{
    const PtxKernel *reach;
    TRY(kernel_reach(kernel, &reach));
    const PtxFunction *function = reach->functions[0];
    if (index >= function->parameter_count)
        return CUDA_ERROR_INVALID_VALUE;
    *offset = function->parameters[index]->offset;
    if (size)
        *size = function->parameters[index]->size;
    return CUDA_SUCCESS;
}

CUresult kernel_occupancy(int *blocks, Kernel *kernel, int threads, size_t dynamic_shared_size)
{
    const PtxKernel *reach;
    TRY(kernel_reach(kernel, &reach));
    if (threads <= 0)
        return CUDA_ERROR_INVALID_VALUE;
    int most_shared =
        kernel_attribute(kernel, reach, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    bool can_run = dynamic_shared_size <= (size_t)most_shared;
    uint64_t shared_size = reach->static_shared_size + dynamic_shared_size;
    *blocks = can_run ? (int)model_resident_blocks((uint64_t)threads, shared_size) : 0;
    return CUDA_SUCCESS;
}
