// Calls that load and link device code, and those by which a program registers its own.
#include "api/call.h"
#include "device/linker.h"
#include "device/registry.h"

// There is no compiler, so the logs stay empty. The other options tune its output.
static void clear_logs(unsigned count, const CUjit_option *options, void **values)
{
    for (unsigned at = 0; options && values && at < count; at++) {
        if (options[at] != CU_JIT_INFO_LOG_BUFFER && options[at] != CU_JIT_ERROR_LOG_BUFFER)
            continue;
        for (unsigned size = 0; size < count; size++) {
            if (options[size] == options[at] + 1 && values[at] && values[size]) {
                *(char *)values[at] = '\0';
                values[size] = NULL;
            }
        }
    }
}

static CUresult load_module(Handle *module, const void *image)
{
    return module_load(module, image, IMAGE_UNKNOWN_SIZE, context_current());
}

static CUresult load_module_with(Handle *module, const void *image, unsigned count,
                                 const CUjit_option *options, void **values)
{
    clear_logs(count, options, values);
    return load_module(module, image);
}

static CUresult load_module_file(Handle *module, const char *path)
{
    return module_load_file(module, path, context_current());
}

static CUresult load_library(Handle *library, const void *image, const CUjit_option *options,
                             void **values, unsigned count)
{
    clear_logs(count, options, values);
    return module_load(library, image, IMAGE_UNKNOWN_SIZE, NULL);
}

static CUresult load_library_file(Handle *library, const char *path, const CUjit_option *options,
                                  void **values, unsigned count)
{
    clear_logs(count, options, values);
    return module_load_file(library, path, NULL);
}

static CUresult get_variable(uint64_t *address, size_t *size, Module *module, const char *name)
{
    Allocation *variable;
    TRY(module_find_variable(module, name, &variable));
    if (address)
        *address = variable->address;
    if (size)
        *size = variable->size;
    return CUDA_SUCCESS;
}

static CUresult get_managed(uint64_t *address, size_t *size, Module *module, const char *name)
{
    Allocation *variable;
    TRY(module_find_variable(module, name, &variable));
    return variable->kind == ALLOCATION_MANAGED ? get_variable(address, size, module, name)
                                                : CUDA_ERROR_NOT_FOUND;
}

static CUresult count_kernels(unsigned *count, const Module *module)
{
    *count = (unsigned)module->kernels.count;
    return CUDA_SUCCESS;
}

static CUresult list_kernels(Handle *kernels, unsigned count, const Module *module)
{
    for (size_t at = 0; at < LESSER(count, module->kernels.count); at++)
        kernels[at] = module->kernels.items[at]->handle;
    return CUDA_SUCCESS;
}

static CUresult get_module(Handle *handle, const Module *library)
{
    *handle = library->handle;
    return CUDA_SUCCESS;
}

static CUresult get_loading_mode(CUmoduleLoadingMode *mode)
{
    *mode = CU_MODULE_LAZY_LOADING;
    return CUDA_SUCCESS;
}

static CUresult create_linker(unsigned count, const CUjit_option *options, void **values,
                              Handle *linker)
{
    clear_logs(count, options, values);
    return linker_create(linker);
}

static CUresult link_file(Linker *linker, CUjitInputType type, const char *path)
{
    char *bytes;
    size_t size;
    TRY(read_image_file(path, &bytes, &size));
    CUresult error = linker_add(linker, type, bytes, size);
    free(bytes);
    return error;
}

// The program keeps the result as a `void **`, and some hosts read through it.
static Module **register_image(const void *image)
{
    Module *module = module_new_built_in(image);
    return arena_copy(&module->arena, (const void *)&module, sizeof(void *));
}

static void unregister_image(Module **module)
{
    registry_retire(*module);
}

static void register_kernel(Module **module, const void *stub, const char *unused, const char *name)
{
    (void)unused;
    registry_add_kernel(*module, stub, name);
}

static void register_variable(Module **module, const void *symbol, const char *unused,
                              const char *name)
{
    (void)unused;
    registry_add_variable(*module, symbol, name);
}

static void register_managed(Module **module, void **pointer, const char *unused, const char *name)
{
    (void)unused;
    registry_add_managed_variable(*module, pointer, name);
}

// Called before the host first uses one of the module's managed variables.
static bool initialize_module(Module **module)
{
    PtxModule *ptx;
    return device_initialize() == CUDA_SUCCESS && module_instantiate(*module, &ptx) == CUDA_SUCCESS;
}

const Call module_calls[] = {
    CALL("cuModuleLoadData cuModuleLoadFatBinary", "oo", load_module),
    CALL("cuModuleLoadDataEx", "oo", load_module_with),
    CALL("cuModuleLoad", "oo", load_module_file),
    CALL("cuLibraryLoadData cudaLibraryLoadData", "oo", load_library, NEEDS_HEALTH),
    CALL("cuLibraryLoadFromFile cudaLibraryLoadFromFile", "oo", load_library_file, NEEDS_HEALTH),
    CALL("cuModuleUnload cuLibraryUnload cudaLibraryUnload", "m", module_unload, NEEDS_HEALTH),
    CALL("cuModuleGetFunction cuLibraryGetKernel cudaLibraryGetKernel", "omo", module_find_kernel,
         NEEDS_HEALTH),
    CALL("cuModuleGetGlobal_v2 cuLibraryGetGlobal cudaLibraryGetGlobal", "..mo", get_variable),
    CALL("cuLibraryGetManaged cudaLibraryGetManaged", "..mo", get_managed),
    CALL("cuModuleGetFunctionCount cuLibraryGetKernelCount cudaLibraryGetKernelCount", "om",
         count_kernels, NEEDS_HEALTH),
    CALL("cuModuleEnumerateFunctions cuLibraryEnumerateKernels cudaLibraryEnumerateKernels", "o.m",
         list_kernels, NEEDS_HEALTH),
    CALL("cuLibraryGetModule", "om", get_module),
    CALL("cuModuleGetLoadingMode", "o", get_loading_mode, NEEDS_NOTHING),
    CALL("cuLinkCreate+", "...o", create_linker),
    CALL("cuLinkAddData+", "l.o", linker_add),
    CALL("cuLinkAddFile+", "l.o", link_file),
    CALL("cuLinkComplete", "l", linker_complete),
    CALL("cuLinkDestroy", "l", linker_destroy, NEEDS_HEALTH),
    CALL("__cudaRegisterFatBinary", "", register_image, NEEDS_NOTHING, GIVES_VALUE),
    CALL("__cudaRegisterFatBinaryEnd", "", accept_hint, NEEDS_NOTHING, GIVES_VALUE),
    CALL("__cudaUnregisterFatBinary", "", unregister_image, NEEDS_NOTHING, GIVES_VALUE),
    CALL("__cudaRegisterFunction", "", register_kernel, NEEDS_NOTHING, GIVES_VALUE),
    CALL("__cudaRegisterVar", "", register_variable, NEEDS_NOTHING, GIVES_VALUE),
    CALL("__cudaRegisterManagedVar", "", register_managed, NEEDS_NOTHING, GIVES_VALUE),
    CALL("__cudaInitModule", "", initialize_module, NEEDS_NOTHING, GIVES_VALUE),
    {0},
};
