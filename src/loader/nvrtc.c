// Wraps NVRTC: adds line information, keeps sources that exist only in memory, and captures PTX.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "image/captured.h"
#include "loader/compilers.h"

#define LABEL "#line 1 "
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

typedef void *Program;

// Each returns 0 for success.
static struct {
    int (*create)(Program *program, const char *source, const char *name, int header_count,
                  const char *const *headers, const char *const *header_names);
    int (*compile)(Program program, int count, const char *const *options);
    int (*cubin)(Program program, char *cubin), (*cubin_size)(Program program, size_t *size);
    int (*ptx)(Program program, char *ptx), (*ptx_size)(Program program, size_t *size);
} real;

static bool is_on_disk(const char *source, const char *name)
{
    size_t size;
    char *text = file_read(name, &size);
    bool is_same = text && strcmp(text, source) == 0;
    free(text);
    return is_same;
}

// The source behind a directive that names a lasting copy of it; NULL if it needs or gets none.
// The name that NVRTC is given stays, since includes are found by it.
static char *relabel(const char *source, const char *name)
{
    if (!source || strncmp(source, LABEL, strlen(LABEL)) == 0 || (name && is_on_disk(source, name)))
        return NULL;
    if (strncmp(source, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        source += strlen(BYTE_ORDER_MARK);
    char *copy = captured_keep_source(source, name), *labeled = NULL;
    if (copy && !strpbrk(copy, "\"\\\n") &&
        asprintf(&labeled, LABEL "\"%s\"\n%s", copy, source) < 0)
        labeled = NULL;
    free(copy);
    return labeled;
}

static int create(Program *program, const char *source, const char *name, int header_count,
                  const char *const *headers, const char *const *header_names)
{
    char *labeled = relabel(source, name);
    int error = real.create(program, labeled ?: source, name, header_count, headers, header_names);
    free(labeled);
    return error;
}

static int compile(Program program, int count, const char *const *options)
{
    static const char *const with_lines[] = {"-lineinfo", "--generate-line-info", "-G",
                                             "--device-debug"};
    bool leaves_alone = count < 0 || (count && !options);
    for (size_t at = 0; !leaves_alone && at < COUNT_OF(with_lines); at++)
        leaves_alone = has_option(options, (size_t)count, with_lines[at]);
    const char **longer = leaves_alone ? NULL : options_with(options, (size_t)count, "-lineinfo");
    int error =
        longer ? real.compile(program, count + 1, longer) : real.compile(program, count, options);
    free((void *)longer);
    return error;
}

static int get_cubin(Program program, char *cubin)
{
    size_t cubin_size, ptx_size;
    int error = real.cubin(program, cubin);
    if (error || !compiler_complete(&nvrtc) || real.cubin_size(program, &cubin_size) ||
        !cubin_size || real.ptx_size(program, &ptx_size) || ptx_size <= 1)
        return error;
    char *ptx = malloc(ptx_size);
    if (ptx && !real.ptx(program, ptx))
        captured_put(cubin, cubin_size, &(ImageUnit){ptx, ptx_size}, 1);
    free(ptx);
    return 0;
}

static const CompilerFunction functions[] = {
    {"nvrtcCreateProgram", (void **)&real.create, (void *)create},
    {"nvrtcCompileProgram", (void **)&real.compile, (void *)compile},
    {"nvrtcGetCUBIN", (void **)&real.cubin, (void *)get_cubin},
    {"nvrtcGetCUBINSize", (void **)&real.cubin_size},
    {"nvrtcGetPTX", (void **)&real.ptx},
    {"nvrtcGetPTXSize", (void **)&real.ptx_size},
    {0},
};

Compiler nvrtc = {"libnvrtc", functions};
