// Loads the rewritten form of an image in its place. The handles are the driver's own, so
// variables, attributes, occupancy and graphs need no help.
#include "gpu/forward/modules.h"

#include <string.h>

#include "base/file.h"
#include "device/libraries.h"
#include "gpu/forward/forward.h"

enum { MOST_THREADS = 1024, REGISTERS_PER_BLOCK = 65536, REGISTER_GRAIN = 8, LOG_BYTES = 400 };
enum { FREE_REGISTERS = 32 }; // that a thread can have in a full multiprocessor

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

// Separately compiled units become one image, which the caller frees.
static CUresult link_units(const Rewritten *rewritten, void **image, char log[LOG_BYTES])
{
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)LOG_BYTES}, *linked;
    CUlinkState linker;
    size_t size;
    TRY(DRIVER(cuLinkCreate)(COUNT_OF(options), options, values, &linker));
    CUresult error = CUDA_SUCCESS;
    for (size_t at = 0; at < rewritten->unit_count && error == CUDA_SUCCESS; at++)
        error = DRIVER(cuLinkAddData)(linker, CU_JIT_INPUT_PTX, rewritten->units[at],
                                      strlen(rewritten->units[at]) + 1, "unit", 0, NULL, NULL);
    if (error == CUDA_SUCCESS)
        error = DRIVER(cuLinkComplete)(linker, &linked, &size);
    if (error == CUDA_SUCCESS)
        *image = memcpy(allocate(size), linked, size);
    DRIVER(cuLinkDestroy)(linker);
    return error;
}

// Compiles it now, whatever the driver's loading mode, and keeps the image for the real load. The
// driver has the result in its cache on disk from then on.
static CUresult try_out(const Rewritten *rewritten, void **image, CUmodule *module,
                        char log[LOG_BYTES])
{
    if (rewritten->unit_count > 1) {
        TRY(link_units(rewritten, image, log));
    } else {
        size_t size = strlen(rewritten->units[0]) + 1;
        *image = memcpy(allocate(size), rewritten->units[0], size);
    }
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)LOG_BYTES};
    return DRIVER(cuModuleLoadDataEx)(module, *image, COUNT_OF(options), options, values);
}

// 0 if the driver does not say.
static unsigned attribute_of(CUmodule module, const char *kernel, CUfunction_attribute attribute)
{
    CUfunction function;
    int value = 0;
    if (module && DRIVER(cuModuleGetFunction)(&function, module, kernel) == CUDA_SUCCESS)
        DRIVER(cuFuncGetAttribute)(&value, attribute, function);
    return (unsigned)value;
}

// The kernel must still fit the largest block that it used to. Beyond that, most of the registers
// that the checks ask for serve their rare paths, and are better spilled than taken from other
// warps.
static unsigned register_limit(CUmodule original, const char *kernel)
{
    unsigned threads = attribute_of(original, kernel, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    unsigned own = attribute_of(original, kernel, CU_FUNC_ATTRIBUTE_NUM_REGS);
    unsigned fitting =
        REGISTERS_PER_BLOCK / (threads ?: MOST_THREADS) / REGISTER_GRAIN * REGISTER_GRAIN;
    unsigned modest = (unsigned)align_up(
        GREATER(own + (unsigned)atoi(getenv("SPARE") ?: "8"), FREE_REGISTERS), REGISTER_GRAIN);
    return own ? LESSER(fitting, modest) : fitting;
}

typedef LIST(RegisterLimit) Limits;

// ptxas itself holds a kernel to the bounds that it declares.
static Limits find_limits(const Program *program, CUmodule checked, const void *original_image)
{
    Limits limits = {0};
    CUmodule original = NULL;
    for (uint32_t at = 0; at < program->ptx->function_count; at++) {
        const PtxFunction *kernel = program->ptx->functions[at];
        if (!kernel->is_kernel || kernel->most_threads.x || kernel->required_threads.x)
            continue;
        unsigned registers = attribute_of(checked, kernel->name, CU_FUNC_ATTRIBUTE_NUM_REGS);
        if (registers <= FREE_REGISTERS)
            continue;
        if (!original)
            DRIVER(cuModuleLoadData)(&original, original_image);
        unsigned limit = register_limit(original, kernel->name);
        if (registers > limit)
            LIST_ADD(&limits, (RegisterLimit){kernel, limit});
    }
    if (original)
        DRIVER(cuModuleUnload)(original);
    return limits;
}

// NULL, with the reason in the fate, if the driver does not take it.
static void *compile(Fate *fate, const Program *program, const void *original)
{
    char log[LOG_BYTES] = "";
    void *image = NULL;
    CUmodule module;
    CUresult error = try_out(&program->rewritten, &image, &module, log);
    Limits limits = error == CUDA_SUCCESS ? find_limits(program, module, original) : (Limits){0};
    if (limits.count) {
        Rewritten limited = program_limit(program, *engine_region(), limits.items, limits.count);
        DRIVER(cuModuleUnload)(module);
        free(image);
        image = NULL;
        error = try_out(&limited, &image, &module, log);
        rewritten_release(&limited);
    }
    LIST_FREE(&limits);
    if (error == CUDA_SUCCESS) {
        DRIVER(cuModuleUnload)(module);
        return image;
    }
    fate->why_unchecked =
        keep_text("the driver does not compile their PTX with checks: %s%s%.*s",
                  error_name((int)error, false), *log ? ": " : "", (int)strcspn(log, "\n"), log);
    free(image);
    return NULL;
}

static unsigned target_of(const Image *image)
{
    static const char directive[] = ".target sm_";
    const char *found =
        memmem(image->units->text, image->units->size, directive, strlen(directive));
    return found ? (unsigned)strtoul(found + strlen(directive), NULL, 10) : 0;
}

// The image to load instead, which the caller frees, or NULL.
static void *replace(Fate *fate, const void *original)
{
    unsigned architecture = engine_architecture();
    Image image = image_read(original, IMAGE_UNKNOWN_SIZE, architecture);
    PtxError error;
    void *replacement = NULL;
    Program *program = NULL;
    if (image.status != IMAGE_FINE || target_of(&image) > architecture)
        fate->why_unchecked = keep_text(
            "they have no PTX for this GPU; to have them checked, build them with -arch=sm_%u or "
            "add -gencode arch=compute_%u,code=compute_%u (for PyTorch: "
            "TORCH_CUDA_ARCH_LIST=%u.%u+PTX)",
            architecture, architecture, architecture, architecture / 10, architecture % 10);
    else if (!(program = program_for(&image, *engine_region(), &error)))
        fate->why_unchecked = keep_text("warpsan cannot read their PTX: %s", error.message);
    else if ((replacement = compile(fate, program, original)))
        fate->program = program;
    image_release(&image);
    return replacement;
}

// A library can be loaded without a context, but the trial needs one.
static void *replace_in_context(Fate *fate, const void *original)
{
    CUcontext context = NULL;
    DRIVER(cuCtxGetCurrent)(&context);
    bool is_borrowed = !context && DRIVER(cuDevicePrimaryCtxRetain)(&context, 0) == CUDA_SUCCESS;
    if (is_borrowed)
        DRIVER(cuCtxPushCurrent)(context);
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    DRIVER(cuThreadExchangeStreamCaptureMode)(&mode);
    void *replacement = context && engine_region() ? replace(fate, original) : NULL;
    DRIVER(cuThreadExchangeStreamCaptureMode)(&mode);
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
    CUresult error = forward(request);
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
    {"cuKernelGetFunction", get_other_handle, ENTRY_cuKernelGetFunction},
    {"cuLibraryGetModule", get_other_handle, ENTRY_cuLibraryGetModule},
    {0},
};
