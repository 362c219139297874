// Tells the user's host frames from the machinery around them.
#include "cli/host_frames.h"

#include <fnmatch.h>
#include <string.h>

#include "cli/names.h"
#include "render/phrases.h"

#define STUB_PREFIX "__device_stub_"

static const char *const system_modules[] = {"*/libc.so*",  "*/libc-2.*", "*/libpthread[.-]*",
                                             "*/ld-linux*", "*/ld-2.*",   "*/libcudart*",
                                             NULL};
static const char *const generated_functions[] = {
    "*__device_stub_*",          "__cuda*",       "__nv_cuda*", "libcudart_static_*",
    "__sti____cudaRegisterAll*", "cuda[A-Z]*<*>", "_start",     NULL};
static const char *const generated_files[] = {"*/cuda_runtime.h", "*.cudafe1.stub.c", NULL};

static bool matches_any(const char *const *patterns, const char *text)
{
    for (; text && *patterns; patterns++)
        if (fnmatch(*patterns, text, 0) == 0)
            return true;
    return false;
}

static bool is_inside(const char *folder, const char *path)
{
    size_t length = strlen(folder);
    return path && strncmp(path, folder, length) == 0 && path[length] == '/';
}

// "scale" for "math::scale<float>". Debug information and symbols differ in the rest.
static const char *bare_name(Arena *arena, const char *name)
{
    char *bare = arena_string(arena, name, strcspn(name, "<"));
    const char *colon = strrchr(bare, ':');
    return colon ? colon + 1 : bare;
}

// nvcc launches through a host function with the kernel's own name, which calls stubs that have
// that name, mangled or not, after a prefix. NULL if `function` is no such stub.
static const char *kernel_of_stub(Arena *arena, const char *function)
{
    const char *stub = function ? strstr(function, STUB_PREFIX) : NULL;
    return stub ? demangle(arena, stub + strlen(STUB_PREFIX)) : NULL;
}

// That host function, where `launched` is what the stub inside it names. Without debug information
// the stub may have been inlined and left no frame; then only `kernel` tells. A function of the
// user's may well have the kernel's name in another scope, so that takes the whole name.
static bool is_wrapper(Arena *arena, const SourceFrame *frame, const char *launched,
                       const char *kernel)
{
    if (!frame->function || !frame->place.module)
        return false;
    if (launched)
        return strcmp(bare_name(arena, launched), bare_name(arena, frame->function)) == 0;
    return kernel && !frame->file &&
           strcmp(replace_template_arguments(arena, kernel, ""),
                  replace_template_arguments(arena, frame->function, "")) == 0;
}

SourceFrames host_frames(Symbols *symbols, Arena *arena, const HostStack *stack,
                         const char *libraries, const char *kernel)
{
    SourceFrames frames = {0};
    for (const HostFrame *place = stack->frames; place < stack->frames + stack->count; place++)
        if (!is_inside(libraries, place->module) && !matches_any(system_modules, place->module))
            symbols_resolve(symbols, arena, *place, &frames);

    size_t kept = 0;
    const char *launched = NULL;
    FOR_EACH_ITEM(frame, &frames) {
        launched = kernel_of_stub(arena, frame->function) ?: launched;
        if (matches_any(generated_functions, frame->function) ||
            matches_any(generated_files, frame->file))
            continue;
        if (!is_wrapper(arena, frame, launched, kernel))
            frames.items[kept++] = *frame;
        launched = kernel = NULL;
    }
    frames.count = kept;
    return frames;
}
