// Asks Julia's own debug information. CUDA.jl lets the garbage collector run during its calls, so
// nothing here may make a Julia object.
#include "clients/julia_frames.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum { OLDEST_MINOR = 10, NEWEST_MINOR = 12 }; // the versions that have this layout

// As jl_frame_t. The array and its strings come from malloc.
typedef struct {
    char *function, *file;
    int line;
    void *code;
    int is_from_c, is_inlined;
} Description;

static struct {
    int (*describe)(Description **frames, uintptr_t address, int skips_c, int skips_inlined);
    const char *volatile *file;
    volatile int *line;
} julia;

// As the library loads: later, our callers hold locks that must not wait for the dynamic loader's.
__attribute__((constructor)) static void look_for_julia(void)
{
    int (*minor)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "jl_ver_minor");
    if (minor && minor() >= OLDEST_MINOR && minor() <= NEWEST_MINOR)
        julia.describe = (typeof(julia.describe))dlsym(RTLD_DEFAULT, "jl_getFunctionInfo");
    julia.line = dlsym(RTLD_DEFAULT, "jl_lineno");
    julia.file = minor && julia.line ? dlsym(RTLD_DEFAULT, "jl_filename") : NULL;
    dlerror();
}

JuliaFrame julia_statement(void)
{
    if (!julia.file)
        return (JuliaFrame){0};
    return (JuliaFrame){"top-level scope", *julia.file, (uint32_t)*julia.line};
}

static bool has_place(const Description *frame)
{
    return !frame->is_from_c && frame->function && frame->file && frame->line > 0;
}

// Only Base has source files with relative paths.
static bool is_in_base(const Description *frame)
{
    const char *dot = strrchr(frame->file, '.');
    return *frame->file != '/' && dot && strcmp(dot, ".jl") == 0;
}

size_t julia_frames(const uintptr_t *returns, size_t count, JuliaFrame *frames, size_t most)
{
    size_t kept = 0;
    for (size_t call = 0; julia.describe && call < count && kept < most; call++) {
        Description *found = NULL;
        int found_count = julia.describe(&found, returns[call] - 1, true, false);
        for (Description *frame = found; frame < found + found_count; frame++) {
            // Whatever lies beyond only included the file, and must not hide its statement.
            if (has_place(frame) && is_in_base(frame) && strcmp(frame->function, "eval") == 0)
                most = kept;
            if (kept < most && has_place(frame) && !is_in_base(frame)) {
                frames[kept++] = (JuliaFrame){frame->function, frame->file, (uint32_t)frame->line};
            } else {
                free(frame->function);
                free(frame->file);
            }
        }
        free(found);
    }
    return kept;
}
