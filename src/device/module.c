// Loading, instantiating and unloading modules.
#include "device/module.h"

#include <errno.h>
#include <string.h>

#include "base/file.h"
#include "base/reserve.h"
#include "base/settings.h"
#include "clients/libraries.h"
#include "cpu/children.h"
#include "device/history.h"
#include "device/linker.h"
#include "device/variables.h"
#include "report/channel.h"

static Module *new_module(void)
{
    static uint32_t count;
    Module *module = NEW(Module);
    module->number = count++;
    module->handle = handle_open(HANDLE_MODULE, module);
    return module;
}

Module *module_new_built_in(const void *image)
{
    Module *module = new_module();
    module->source = image;
    module->is_built_in = true;
    return module;
}

Kernel *module_add_kernel(Module *module, const char *name)
{
    Kernel *kernel = ARENA_NEW(&module->arena, Kernel);
    kernel->module = module;
    kernel->name = arena_string(&module->arena, name, strlen(name));
    kernel->handle = handle_open(HANDLE_KERNEL, kernel);
    LIST_ADD(&module->kernels, kernel);
    return kernel;
}

static CUresult refuse_ptx(const PtxError *error)
{
    if (reserve_is_short())
        return no_memory_to("parse a module's PTX");
    if (error->status == PTX_UNSUPPORTED) {
        report_unsupported("%s", error->message);
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    return mistake(CUDA_ERROR_INVALID_PTX,
                   "correct the PTX, or the compiler that made it; `ptxas` checks a file by itself",
                   "malformed PTX: %s", error->message);
}

static CUresult parse(const Image *image, uint32_t number, PtxModule **ptx)
{
    if (reserve_is_short())
        return no_memory_to("read a module");
    if (image->status == IMAGE_DAMAGED)
        return mistake(CUDA_ERROR_INVALID_IMAGE,
                       "pass the whole of a PTX text (with a final NUL), a cubin or a fatbin",
                       "%s is given a damaged image: %s", caller()->name, image->message);
    if (image->status == IMAGE_TOO_LARGE) {
        report_unsupported("cannot load a module: %s; split it", image->message);
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    if (image->status == IMAGE_WITHOUT_PTX) {
        unsigned arch = settings()->arch;
        report_unsupported(
            "the program's device code has no PTX (%s), and the CPU engine runs only "
            "PTX. With nvcc, build with -arch=sm_%u or add -gencode "
            "arch=compute_%u,code=compute_%u; with CMake, set "
            "CMAKE_CUDA_ARCHITECTURES=%u, without the suffix -real",
            image->message, arch, arch, arch, arch);
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    }
    PtxText *units = NEW_ARRAY(PtxText, image->unit_count);
    for (size_t at = 0; at < image->unit_count; at++)
        units[at] = (PtxText){image->units[at].text, image->units[at].size};
    PtxError error;
    *ptx = ptx_module_parse(units, image->unit_count, &error);
    free(units);
    if (!*ptx)
        return refuse_ptx(&error);
    (*ptx)->number = number;
    for (uint32_t at = 0; at < (*ptx)->function_count; at++) {
        PtxFunction *function = (*ptx)->functions[at];
        if (strncmp(function->name, DEVICE_RUNTIME_PREFIX, strlen(DEVICE_RUNTIME_PREFIX)) == 0)
            function->is_defined = false;
    }
    return CUDA_SUCCESS;
}

static void tell_of_variant(const Image *image, const void *source)
{
    if (image->notice && !is_in_python_package(source))
        report_notice("%s", image->notice);
}

static CUresult parse_module(const Module *module, PtxModule **ptx)
{
    if (!module->is_built_in)
        return parse(&module->image, module->number, ptx);
    if (!module->source)
        return CUDA_ERROR_DEINITIALIZED;
    Image image = image_read(module->source, IMAGE_UNKNOWN_SIZE, settings()->arch);
    tell_of_variant(&image, module->source);
    CUresult error = parse(&image, module->number, ptx);
    image_release(&image);
    return error;
}

static void drop_instance(Module *module, int device)
{
    PtxModule *ptx = module->instances[device].ptx;
    module->instances[device].ptx = NULL;
    module->instances[device].context = NULL;
    if (!ptx)
        return;
    FOR_EACH_ITEM(kernel, &module->kernels)
        (*kernel)->functions[device] = NULL;
    variables_free(module, ptx);
    history_forget_module(ptx);
    allocation_forget_module(ptx);
    cpu_forget(ptx);
    ptx_module_free(ptx);
}

CUresult module_instantiate(Module *module, PtxModule **ptx)
{
    TRY(module->error);
    TRY(context_require());
    int device = context_current()->device;
    if (!module->instances[device].ptx) {
        CUresult error = parse_module(module, &module->instances[device].ptx);
        module->error = error == CUDA_ERROR_OUT_OF_MEMORY ? CUDA_SUCCESS : error;
        TRY(error);
    }
    *ptx = module->instances[device].ptx;
    if (!module->instances[device].context) {
        TRY(variables_create(module, *ptx));
        module->instances[device].context = context_current();
    }
    return CUDA_SUCCESS;
}

// A library can be loaded with no context, so its variables wait for its first use.
static CUresult list_kernels(Module *module)
{
    const Image *image = &module->image;
    if (image->status == IMAGE_WITHOUT_PTX) {
        for (size_t at = 0; at < image->symbol_count; at++)
            if (image->symbols[at].is_kernel)
                module_add_kernel(module, image->symbols[at].name);
        return CUDA_SUCCESS;
    }
    PtxModule **ptx = &module->instances[context_current() ? context_current()->device : 0].ptx;
    TRY(parse(image, module->number, ptx));
    for (uint32_t at = 0; at < (*ptx)->function_count && !reserve_is_short(); at++)
        if ((*ptx)->functions[at]->is_kernel && (*ptx)->functions[at]->is_defined)
            module_add_kernel(module, (*ptx)->functions[at]->name);
    return reserve_is_short() ? no_memory_to("list a module's kernels") : CUDA_SUCCESS;
}

static void free_module(Module *module)
{
    for (int device = 0; device < MOST_DEVICES; device++)
        drop_instance(module, device);
    FOR_EACH_ITEM(kernel, &module->kernels) {
        handle_close((*kernel)->handle);
        LIST_FREE(&(*kernel)->settings);
    }
    handle_close(module->handle);
    LIST_FREE(&module->kernels);
    LIST_FREE(&module->managed_pointers);
    image_release(&module->image);
    arena_release(&module->arena);
    free(module);
}

CUresult module_load(Handle *handle, const void *image, size_t size, Context *owner)
{
    Module *module = new_module();
    module->owner = owner;
    module->image = linker_read_image(image, size);
    tell_of_variant(&module->image, image);
    CUresult error = list_kernels(module);
    if (error == CUDA_SUCCESS)
        *handle = module->handle;
    else
        free_module(module);
    return error;
}

CUresult read_image_file(const char *path, char **bytes, size_t *size)
{
    *bytes = file_read(path, size);
    return *bytes            ? CUDA_SUCCESS
           : errno == ENOMEM ? CUDA_ERROR_OUT_OF_MEMORY
                             : CUDA_ERROR_FILE_NOT_FOUND;
}

CUresult module_load_file(Handle *handle, const char *path, Context *owner)
{
    char *bytes;
    size_t size;
    TRY(read_image_file(path, &bytes, &size));
    CUresult error = module_load(handle, bytes, size, owner);
    free(bytes);
    return error;
}

CUresult module_unload(Module *module)
{
    if (module->is_built_in)
        return mistake(CUDA_ERROR_NOT_PERMITTED, "unload only the modules that you loaded",
                       "%s is given a module that belongs to the runtime", caller()->name);
    Handle handle = module->handle;
    queue_await_idle();
    if (handle_object(HANDLE_MODULE, handle))
        free_module(module);
    return CUDA_SUCCESS;
}

static void leave(void *object, void *context)
{
    Module *module = object;
    int device = ((Context *)context)->device;
    if (module->owner == context)
        free_module(module);
    else if (module->instances[device].context == context)
        drop_instance(module, device);
}

void modules_leave(Context *context)
{
    handle_visit(HANDLE_MODULE, leave, context);
}

CUresult module_find_kernel(Handle *kernel, Module *module, const char *name)
{
    FOR_EACH_ITEM(known, &module->kernels) {
        if (strcmp((*known)->name, name) == 0) {
            *kernel = (*known)->handle;
            return CUDA_SUCCESS;
        }
    }
    // The names in a compressed cubin are unknown. Its launch will say what is wrong.
    if (module->image.status != IMAGE_WITHOUT_PTX || module->image.symbol_count)
        return CUDA_ERROR_NOT_FOUND;
    *kernel = module_add_kernel(module, name)->handle;
    return CUDA_SUCCESS;
}

CUresult module_find_variable(Module *module, const char *name, Allocation **variable)
{
    PtxModule *ptx;
    TRY(module_instantiate(module, &ptx));
    const PtxVariable *found = ptx_find_variable(ptx, name);
    *variable = found && found->address ? allocation_near(found->address) : NULL;
    return *variable ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult kernel_reach(Kernel *kernel, const PtxKernel **reach)
{
    PtxModule *ptx;
    TRY(module_instantiate(kernel->module, &ptx));
    PtxFunction **known = &kernel->functions[context_current()->device];
    if (!*known)
        *known = ptx_find_function(ptx, kernel->name);
    if (!*known || !(*known)->is_kernel || !(*known)->is_defined) {
        *known = NULL;
        return mistake(runtime_or_driver(RUNTIME_INVALID_DEVICE_FUNCTION, CUDA_ERROR_NOT_FOUND),
                       "a kernel must exist, with the same signature, whether or not __CUDA_ARCH__ "
                       "is defined",
                       "the program's device code has no kernel `%s`", kernel->name);
    }
    PtxError error;
    *reach = ptx_kernel(*known, &error);
    return *reach ? CUDA_SUCCESS : refuse_ptx(&error);
}
