// Wraps nvJitLink. A link's inputs are remembered until its cubin is taken; their PTX is then what
// they hold, or for LTO-IR what a second link with -ptx gives.
#include <elf.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "image/captured.h"
#include "loader/compilers.h"
#include "loader/device_runtime.h"

// nvJitLinkInputType
enum { INPUT_CUBIN = 1, INPUT_PTX = 2, INPUT_LIBRARY = 6, INPUT_ANY = 10 };

typedef void *Handle;

typedef struct Input {
    int type;
    size_t size;
    struct Input *next;
    char bytes[]; // and a NUL
} Input;

typedef struct Link {
    Handle handle;
    Input *options, *inputs; // in order
    bool is_incomplete;      // for lack of memory
    struct Link *next;
} Link;

// Each returns 0 for success.
static struct {
    int (*create)(Handle *handle, uint32_t count, const char **options);
    int (*destroy)(Handle *handle);
    int (*add_data)(Handle handle, int type, const void *bytes, size_t size, const char *name);
    int (*add_file)(Handle handle, int type, const char *path);
    int (*complete)(Handle handle);
    int (*cubin)(Handle handle, void *cubin), (*cubin_size)(Handle handle, size_t *size);
    int (*ptx)(Handle handle, char *ptx), (*ptx_size)(Handle handle, size_t *size);
} real;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Link *links;

static bool append(Input **list, int type, const void *bytes, size_t size)
{
    while (*list)
        list = &(*list)->next;
    *list = bytes ? calloc(1, sizeof(Input) + size + 1) : NULL;
    if (!*list)
        return false;
    (*list)->type = type;
    (*list)->size = size;
    memcpy((*list)->bytes, bytes, size);
    return true;
}

static size_t length_of(const Input *list)
{
    size_t length = 0;
    for (; list; list = list->next)
        length++;
    return length;
}

static void free_inputs(Input *list)
{
    for (Input *next; list; list = next) {
        next = list->next;
        free(list);
    }
}

static Link *find_link(Handle handle, bool removes)
{
    pthread_mutex_lock(&lock);
    Link **place = &links;
    while (*place && (*place)->handle != handle)
        place = &(*place)->next;
    Link *link = *place;
    if (link && removes)
        *place = link->next;
    pthread_mutex_unlock(&lock);
    return link;
}

static void add_link(Handle handle, const char *const *options, size_t count)
{
    Link *link = calloc(1, sizeof *link);
    if (!link)
        return;
    link->handle = handle;
    for (size_t at = 0; options && at < count; at++)
        link->is_incomplete |= !append(&link->options, 0, options[at], strlen(options[at]));
    pthread_mutex_lock(&lock);
    link->next = links;
    links = link;
    pthread_mutex_unlock(&lock);
}

static int create(Handle *handle, uint32_t count, const char **options)
{
    bool leaves_alone = (count && !options) || has_option(options, count, "-lineinfo") ||
                        has_option(options, count, "-g");
    const char **longer = leaves_alone ? NULL : options_with(options, count, "-lineinfo");
    count += longer != NULL;
    int error = real.create(handle, count, longer ?: options);
    if (!error)
        add_link(*handle, longer ?: options, count);
    free((void *)longer);
    return error;
}

static int destroy(Handle *handle)
{
    Link *link = handle ? find_link(*handle, true) : NULL;
    if (link) {
        free_inputs(link->options);
        free_inputs(link->inputs);
        free(link);
    }
    return real.destroy(handle);
}

static int guess_type(const char *bytes, size_t size)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)bytes;
    if (size >= sizeof *header && memcmp(bytes, ELFMAG, SELFMAG) == 0)
        return header->e_machine == EM_CUDA ? INPUT_CUBIN : INPUT_ANY;
    if (strncmp(bytes, "!<arch>", strlen("!<arch>")) == 0)
        return INPUT_LIBRARY;
    return strstr(bytes, ".version") ? INPUT_PTX : INPUT_ANY;
}

static void remember(Handle handle, int type, const void *bytes, size_t size)
{
    Link *link = find_link(handle, false);
    if (link)
        link->is_incomplete |= !append(&link->inputs, type, bytes, size);
}

static int add_data(Handle handle, int type, const void *bytes, size_t size, const char *name)
{
    int error = real.add_data(handle, type, bytes, size, name);
    if (!error)
        remember(handle, type, bytes, size);
    return error;
}

static int add_file(Handle handle, int type, const char *path)
{
    int error = real.add_file(handle, type, path);
    if (error)
        return error;
    size_t size = 0;
    char *bytes = file_read(path, &size);
    remember(handle, type, bytes, size);
    free(bytes);
    return 0;
}

static bool needs_second_link(const Input *input)
{
    return input->type != INPUT_PTX && input->type != INPUT_CUBIN && input->type != INPUT_LIBRARY;
}

static bool start_second_link(const Link *link, Handle *second)
{
    const char **options = (const char **)calloc(length_of(link->options) + 1, sizeof(char *));
    if (!options)
        return false;
    uint32_t count = 0;
    for (const Input *option = link->options; option; option = option->next)
        options[count++] = option->bytes;
    options[count++] = "-ptx";
    bool is_started = has_option(options, count, "-lto") && !real.create(second, count, options);
    free((void *)options);
    return is_started;
}

static bool add_optimized_unit(const Link *link, Input **units)
{
    Handle second;
    if (!start_second_link(link, &second))
        return false;
    int error = 0;
    for (const Input *input = link->inputs; input && !error; input = input->next)
        if (needs_second_link(input))
            error = real.add_data(second, input->type, input->bytes, input->size, "input");
    size_t size;
    char *ptx =
        error || real.complete(second) || real.ptx_size(second, &size) ? NULL : malloc(size);
    bool is_added = ptx && !real.ptx(second, ptx) && append(units, INPUT_PTX, ptx, size);
    free(ptx);
    real.destroy(&second);
    return is_added;
}

static bool add_units_of_cubin(const Input *cubin, Input **units)
{
    size_t size = 0;
    char *texts = captured_find(cubin->bytes, cubin->size, &size);
    bool is_added = texts != NULL;
    for (size_t at = 0; is_added && at < size; at += strlen(texts + at) + 1)
        is_added = append(units, INPUT_PTX, texts + at, strlen(texts + at));
    free(texts);
    return is_added;
}

// False if an input's PTX is unknown; the cubin's own copy must do then. An archive is NVIDIA's
// device runtime, as a rule: a kernel that calls what ours lacks is reported as unsupported.
static bool gather_units(Link *link, Input **units)
{
    bool is_whole = !link->is_incomplete, links_again = false, has_archive = false;
    for (Input *input = link->inputs; input && is_whole; input = input->next) {
        if (input->type == INPUT_ANY)
            input->type = guess_type(input->bytes, input->size);
        if (input->type == INPUT_PTX)
            is_whole = append(units, INPUT_PTX, input->bytes, input->size);
        else if (input->type == INPUT_CUBIN)
            is_whole = add_units_of_cubin(input, units);
        links_again |= needs_second_link(input);
        has_archive |= input->type == INPUT_LIBRARY;
    }
    return is_whole && (!links_again || add_optimized_unit(link, units)) &&
           (!has_archive ||
            append(units, INPUT_PTX, device_runtime_ptx, strlen(device_runtime_ptx)));
}

static void capture(Link *link, const void *cubin, size_t size)
{
    Input *list = NULL;
    ImageUnit *units =
        gather_units(link, &list) ? calloc(length_of(list) + 1, sizeof *units) : NULL;
    size_t count = 0;
    for (const Input *unit = list; units && unit; unit = unit->next)
        units[count++] = (ImageUnit){unit->bytes, unit->size};
    captured_put(cubin, size, units, count);
    free(units);
    free_inputs(list);
}

static int get_cubin(Handle handle, void *cubin)
{
    int error = real.cubin(handle, cubin);
    Link *link = find_link(handle, false);
    size_t size;
    if (!error && link && compiler_complete(&nvjitlink) && !real.cubin_size(handle, &size))
        capture(link, cubin, size);
    return error;
}

static const CompilerFunction functions[] = {
    {"nvJitLinkCreate", (void **)&real.create, (void *)create},
    {"nvJitLinkDestroy", (void **)&real.destroy, (void *)destroy},
    {"nvJitLinkAddData", (void **)&real.add_data, (void *)add_data},
    {"nvJitLinkAddFile", (void **)&real.add_file, (void *)add_file},
    {"nvJitLinkComplete", (void **)&real.complete},
    {"nvJitLinkGetLinkedCubin", (void **)&real.cubin, (void *)get_cubin},
    {"nvJitLinkGetLinkedCubinSize", (void **)&real.cubin_size},
    {"nvJitLinkGetLinkedPtx", (void **)&real.ptx},
    {"nvJitLinkGetLinkedPtxSize", (void **)&real.ptx_size},
    {0},
};

Compiler nvjitlink = {"libnvJitLink", functions};
