// Loads the rewritten form of an image in its place. The handles are the driver's own, so
// variables, attributes, occupancy and graphs need no help.
#include "gpu/forward/modules.h"

#include <string.h>

#include "base/file.h"
#include "clients/libraries.h"
#include "gpu/compile.h"
#include "gpu/forward/forward.h"
#include "gpu/shadow/shadows.h"
#include "report/channel.h"

// What became of an image.
typedef struct {
    Program *program; // NULL if it runs as it came
    const char *why_unchecked;
    Map unchecked; // kernels, by the hash of their name
} Fate;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Arena arena;
static Map fates, kernels; // by handle
static Fate unknown = {.why_unchecked = "warpsan did not see their module being loaded"};

static const char *keep_text(const char *format, ...) PRINTF_LIKE(1, 2);
static const char *keep_text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    pthread_mutex_lock(&lock);
    const char *text = arena_vformat(&arena, format, arguments);
    pthread_mutex_unlock(&lock);
    va_end(arguments);
    return text;
}

// The newest of its units'.
static unsigned target_of(const Image *image)
{
    static const char directive[] = ".target sm_";
    unsigned target = 0;
    for (size_t at = 0; at < image->unit_count; at++) {
        const char *found =
            memmem(image->units[at].text, image->units[at].size, directive, strlen(directive));
        if (found)
            target = GREATER(target, (unsigned)strtoul(found + strlen(directive), NULL, 10));
    }
    return target;
}

// NULL, with the reason in the fate, if the program cannot have those checks.
static void *compile_with(Fate *fate, const Image *image, const void *original, unsigned checks)
{
    PtxError error;
    char log[LOG_BYTES];
    Program *program = program_for(image, *engine_region(), checks, &error);
    void *replacement = program ? compile_program(program, original, log) : NULL;
    if (replacement)
        fate->program = program;
    else if (program)
        fate->why_unchecked = keep_text("the driver does not compile their PTX with checks: %.*s",
                                        (int)strcspn(log, "\n"), log);
    else
        fate->why_unchecked = keep_text("warpsan cannot read their PTX: %s", error.message);
    return replacement;
}

// The image to load instead, which the caller frees, or NULL.
static void *replace(Fate *fate, const void *original)
{
    unsigned architecture = engine_architecture();
    Image image = image_read(original, IMAGE_UNKNOWN_SIZE, architecture);
    void *replacement = NULL;
    if (image.status == IMAGE_FINE && image.unit_count > 1 && target_of(&image) > architecture)
        fate->why_unchecked = "they are linked with code that has no PTX for this GPU, such as the "
                              "runtime for launches from kernels; the CPU engine can check them";
    else if (image.status != IMAGE_FINE || target_of(&image) > architecture)
        fate->why_unchecked = keep_text(
            "they have no PTX for this GPU; to have them checked, build them with -arch=sm_%u or "
            "add -gencode arch=compute_%u,code=compute_%u (for PyTorch: "
            "TORCH_CUDA_ARCH_LIST=%u.%u+PTX)",
            architecture, architecture, architecture, architecture / 10, architecture % 10);
    else if (!(replacement = compile_with(fate, &image, original, shadow_checks())) &&
             shadow_checks() && (replacement = compile_with(fate, &image, original, 0)))
        shadows_drop(shadow_checks(), keep_text("some kernels have only the memory check, since %s",
                                                fate->why_unchecked));
    if (replacement && image.notice && !is_in_python_package(original))
        report_notice("%s", image.notice);
    image_release(&image);
    return replacement;
}

// A library can be loaded without a context, or with one that has been reset, but the trial needs
// one.
static void *replace_in_context(Fate *fate, const void *original)
{
    CUcontext context = NULL;
    unsigned long long id;
    bool has_context = DRIVER(cuCtxGetId)(NULL, &id) == CUDA_SUCCESS;
    bool is_borrowed =
        !has_context && DRIVER(cuDevicePrimaryCtxRetain)(&context, 0) == CUDA_SUCCESS;
    if (is_borrowed)
        DRIVER(cuCtxPushCurrent)(context);
    CUstreamCaptureMode mode = engine_set_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
    void *replacement =
        (has_context || is_borrowed) && engine_region() ? replace(fate, original) : NULL;
    engine_set_capture_mode(mode);
    if (is_borrowed)
        DRIVER(cuCtxPopCurrent)(&context);
    return replacement;
}

// The driver may read a library's image until it is unloaded, so a replacement is never freed.
static CUresult load_image(Request *request, const void *original, unsigned entry)
{
    Fate fate = unknown;
    fate.unchecked = (Map){0};
    const char *library =
        closed_library_at(original) ?: closed_library_at(caller()->return_address);
    void *replacement = NULL;
    if (library)
        fate.why_unchecked = keep_text("they belong to %s, a closed library", library);
    else if (original)
        replacement = replace_in_context(&fate, original);
    if (replacement) {
        request->entry = entry;
        request->words[1] = (uint64_t)replacement;
    }
    CUresult error = forward_with_room(request, 0);
    if (entry != ENTRY_cuLibraryLoadData || error != CUDA_SUCCESS)
        free(replacement);
    TRY(error);
    pthread_mutex_lock(&lock);
    map_put(&fates, *(uint64_t *)request->words[0], arena_copy(&arena, &fate, sizeof fate));
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

// (handle out, image or path, ...). The detail is the call that takes any image in the same way.
static CUresult load(Request *request)
{
    return load_image(request, (const void *)request->words[1], request->detail);
}

static CUresult load_file(Request *request)
{
    size_t size;
    char *bytes = request->words[1] ? file_read((const char *)request->words[1], &size) : NULL;
    CUresult error = load_image(request, bytes, request->detail);
    free(bytes);
    return error;
}

// With the lock held.
static GpuKernel *kernel_named(Fate *fate, const char *name)
{
    const PtxFunction *function =
        fate->program ? ptx_find_function(fate->program->ptx, name) : NULL;
    if (function)
        return &fate->program->kernels[function->index];
    uint64_t key = hash_bytes(name, strlen(name), 0);
    GpuKernel *kernel = map_get(&fate->unchecked, key);
    if (!kernel) {
        kernel = ARENA_NEW(&arena, GpuKernel);
        *kernel = (GpuKernel){arena_string(&arena, name, strlen(name)), NULL, fate->why_unchecked};
        map_put(&fate->unchecked, key, kernel);
    }
    return kernel;
}

static GpuKernel *add_kernel(void *handle, uint64_t module, const char *name)
{
    pthread_mutex_lock(&lock);
    GpuKernel *kernel = kernel_named(map_get(&fates, module) ?: &unknown, name);
    map_put(&kernels, (uint64_t)handle, kernel);
    pthread_mutex_unlock(&lock);
    return kernel;
}

// (handle out, module or library, name)
static CUresult get_kernel(Request *request)
{
    TRY(forward(request));
    add_kernel(*(void **)request->words[0], request->words[1], (const char *)request->words[2]);
    return CUDA_SUCCESS;
}

// (handle out, handle): a kernel's function, or a library's module, which the detail tells apart.
static CUresult get_other_handle(Request *request)
{
    TRY(forward(request));
    Map *map = request->detail == ENTRY_cuLibraryGetModule ? &fates : &kernels;
    pthread_mutex_lock(&lock);
    void *object = map_get(map, request->words[1]);
    if (object)
        map_put(map, *(uint64_t *)request->words[0], object);
    else
        map_remove(map, *(uint64_t *)request->words[0]);
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

// (handles out, count, module or library). The driver may give out those of an unloaded one again.
static CUresult list_kernels(Request *request)
{
    const uint64_t *handles = (const uint64_t *)request->words[0];
    TRY(forward(request));
    pthread_mutex_lock(&lock);
    for (unsigned at = 0; at < (unsigned)request->words[1]; at++)
        map_remove(&kernels, handles[at]);
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

GpuKernel *modules_find_kernel(void *handle)
{
    pthread_mutex_lock(&lock);
    GpuKernel *kernel = map_get(&kernels, (uint64_t)handle);
    pthread_mutex_unlock(&lock);
    if (kernel || !handle)
        return kernel;
    const char *name;
    void *module = NULL;
    if (DRIVER(cuFuncGetName)(&name, handle) == CUDA_SUCCESS)
        DRIVER(cuFuncGetModule)((CUmodule *)&module, handle);
    else if (DRIVER(cuKernelGetName)(&name, handle) == CUDA_SUCCESS)
        DRIVER(cuKernelGetLibrary)((CUlibrary *)&module, handle);
    else
        return NULL;
    return add_kernel(handle, (uint64_t)module, name);
}

const Interception module_interceptions[] = {
    {"cuModuleLoadData cuModuleLoadFatBinary", load, ENTRY_cuModuleLoadData},
    {"cuModuleLoadDataEx", load, ENTRY_cuModuleLoadDataEx},
    {"cuLibraryLoadData", load, ENTRY_cuLibraryLoadData},
    {"cuModuleLoad", load_file, ENTRY_cuModuleLoadData},
    {"cuLibraryLoadFromFile", load_file, ENTRY_cuLibraryLoadData},
    {"cuModuleGetFunction cuLibraryGetKernel", get_kernel},
    {"cuModuleEnumerateFunctions cuLibraryEnumerateKernels", list_kernels},
    {"cuKernelGetFunction", get_other_handle, ENTRY_cuKernelGetFunction},
    {"cuLibraryGetModule", get_other_handle, ENTRY_cuLibraryGetModule},
    {0},
};
