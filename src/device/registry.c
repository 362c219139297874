// Maps host addresses to kernels and variables.
#include "device/registry.h"

#include <string.h>

#include "base/map.h"
#include "device/buffer.h"

typedef struct {
    Module *module;
    const char *name;
} Symbol;

static Map kernels, symbols;

static const char *keep(Module *module, const char *name)
{
    return arena_string(&module->arena, name, strlen(name));
}

// A template's stub is registered by every module that instantiates it. The first one counts.
void registry_add_kernel(Module *module, const void *stub, const char *name)
{
    const Kernel *known = map_get(&kernels, (uint64_t)stub);
    if (known && known->module->source)
        return;
    Kernel *kernel = module_add_kernel(module, name);
    kernel->stub = stub;
    map_put(&kernels, (uint64_t)stub, kernel);
}

void registry_add_variable(Module *module, const void *symbol, const char *name)
{
    Symbol *added = ARENA_NEW(&module->arena, Symbol);
    *added = (Symbol){module, keep(module, name)};
    map_put(&symbols, (uint64_t)symbol, added);
}

void registry_add_managed_variable(Module *module, void **pointer, const char *name)
{
    registry_add_variable(module, (const void *)pointer, name);
    LIST_ADD(&module->managed_pointers, (ManagedPointer){keep(module, name), pointer});
}

void registry_retire(Module *module)
{
    module->source = NULL;
    module->managed_pointers.count = 0;
}

CUresult registry_find_kernel(uint64_t name, Kernel **kernel)
{
    *kernel = map_get(&kernels, name);
    if (!*kernel)
        *kernel = handle_object(HANDLE_KERNEL, name);
    if (*kernel)
        return CUDA_SUCCESS;
    if (!caller()->runtime)
        return handle_resolve(HANDLE_KERNEL, name, (void **)kernel);
    return mistake(name && caller()->runtime >= 13 ? CUDA_ERROR_INVALID_HANDLE
                                                   : (CUresult)RUNTIME_INVALID_DEVICE_FUNCTION,
                   "pass a __global__ function, by its name or its address on the host",
                   "%s is given something that is no kernel", caller()->name);
}

CUresult registry_find_variable(const void *symbol, Allocation **variable)
{
    const Symbol *known = map_get(&symbols, (uint64_t)symbol);
    CUresult error = CUDA_ERROR_NOT_FOUND;
    if (known)
        error = module_find_variable(known->module, known->name, variable);
    if (error != CUDA_ERROR_NOT_FOUND)
        return error;
    // On the host, a managed variable's name stands for its real address.
    *variable = buffer_at((uint64_t)symbol);
    if (*variable && (*variable)->kind == ALLOCATION_MANAGED && (*variable)->name)
        return CUDA_SUCCESS;
    return mistake((CUresult)RUNTIME_INVALID_SYMBOL,
                   "pass the __device__ or __constant__ variable itself: not its name in quotes, "
                   "its address with &, or a pointer from cudaMalloc",
                   "%s is given something that is no device variable", caller()->name);
}
