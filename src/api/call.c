// What happens around every CUDA call: finding its function, checking its arguments, and errors.
#include "api/call.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/map.h"
#include "base/reserve.h"
#include "device/capture.h"
#include "device/registry.h"
#include "entry/entry.h"
#include "entry/names.h"
#include "report/channel.h"

#define ENTRY(name) #name,
static const char *const driver_names[] = {
#include "driver_entries.def"
};
static const char *const runtime_names[] = {
#include "runtime_entries.def"
};
#undef ENTRY

extern char driver_stubs[];

const Call *const call_tables[] = {
    advice_calls,  array_calls,      retained_calls, stream_value_calls, texture_calls,
    context_calls, copy_calls,       device_calls,   error_calls,        graph_calls,
    kernel_calls,  launch_calls,     lookup_calls,   memory_calls,       module_calls,
    node_calls,    pointer_calls,    pool_calls,     stream_calls,       tensor_map_calls,
    capture_calls, node_query_calls, NULL,
};

// An exported name that has been called.
typedef struct {
    const Call *call;
    char name[64]; // as the user wrote it
    bool per_thread_stream;
    bool is_registration; // by the compiler's constructors, before the program uses CUDA
    bool needs_memory;    // it is refused while memory is short
    bool destroys;        // its first argument
} Entry;

// Cuts off the suffix, in which ? stands for any character, if the name has it.
static bool cut(const char *name, size_t *length, const char *suffix)
{
    size_t size = strlen(suffix);
    for (size_t at = 0; at < size; at++)
        if (*length <= size || (suffix[at] != '?' && suffix[at] != name[*length - size + at]))
            return false;
    *length -= size;
    return true;
}

static bool word_serves(const char *word, size_t word_length, const char *name, unsigned runtime)
{
    size_t length = strlen(name);
    cut(name, &length, "_pt??");
    if (cut(word, &word_length, "@13") && runtime < 13)
        return false;
    if (cut(word, &word_length, "+"))
        cut(name, &length, "_v?");
    return length == word_length && memcmp(word, name, length) == 0;
}

static bool row_serves(const Call *call, const char *name, unsigned runtime)
{
    for (const char *word = call->names; *word; word += strspn(word, " ")) {
        size_t length = strcspn(word, " ");
        if (word_serves(word, length, name, runtime))
            return true;
        word += length;
    }
    return false;
}

const Call *call_find(const char *name, unsigned runtime)
{
    for (const Call *const *table = call_tables; *table; table++)
        for (const Call *call = *table; call->names; call++)
            if (row_serves(call, name, runtime))
                return call;
    return NULL;
}

void *driver_entry(const char *name)
{
    size_t index = entry_find(driver_names, COUNT_OF(driver_names), name);
    return index < COUNT_OF(driver_names) ? driver_stubs + STUB_SIZE * index : NULL;
}

static bool uses_context(const Call *call)
{
    return call && (call->needs == NEEDS_CONTEXT || call->needs == NEEDS_HEALTH);
}

// A program that is short of memory must still be able to wait for its work and give things back.
// Launches are refused further on, where they can be counted.
static bool needs_memory(const Call *call, const char *name)
{
    static const char *const exceptions[] = {"Free",        "Destroy", "Release",
                                             "Unload",      "Unmap",   "Unregister",
                                             "Synchronize", "Query",   "Launch"};
    for (size_t at = 0; at < COUNT_OF(exceptions); at++)
        if (strstr(name, exceptions[at]))
            return false;
    return uses_context(call);
}

static const Entry *entry_for(uint32_t number)
{
    static Map entries;
    Entry *entry = map_get(&entries, number);
    if (entry)
        return entry;
    unsigned runtime = number >> ENTRY_INDEX_BITS;
    const char *name =
        (runtime ? runtime_names : driver_names)[number & low_bits(ENTRY_INDEX_BITS)];
    size_t length = strlen(name);
    entry = NEW(Entry);
    entry->call = call_find(name, runtime);
    entry->needs_memory = needs_memory(entry->call, name);
    entry->destroys = strstr(name, "Destroy");
    entry->per_thread_stream = cut(name, &length, "_pt??");
    entry->is_registration = strstr(name, "__cudaRegister") || strstr(name, "__cudaUnregister");
    cut(name, &length, "_v?");
    snprintf(entry->name, sizeof entry->name, "%.*s", (int)length, name);
    if (strstr(name, "__cudaLaunchKernel"))
        snprintf(entry->name, sizeof entry->name, "the launch");
    map_put(&entries, number, entry);
    return entry;
}

CUresult *last_error(void)
{
    static _Thread_local CUresult error;
    return &error;
}

CUresult accept_hint(void)
{
    return CUDA_SUCCESS;
}

CUresult check_device(int device)
{
    if (device_exists(device))
        return CUDA_SUCCESS;
    return mistake(CUDA_ERROR_INVALID_DEVICE,
                   "devices are numbered from 0, and cudaGetDeviceCount says how many there are; "
                   "`warpsan --devices N` presents several",
                   "%s is given device %d, which does not exist", caller()->name, device);
}

static CUresult meet_needs(Needs needs)
{
    if (needs == NEEDS_NOTHING)
        return CUDA_SUCCESS;
    if (!caller()->runtime && !device_is_initialized()) {
        if (needs != NEEDS_CONTEXT)
            return CUDA_ERROR_NOT_INITIALIZED; // clients ask like this whether to call cuInit
        return mistake(CUDA_ERROR_NOT_INITIALIZED, "call cuInit(0) first, and then make a context",
                       "%s is called before cuInit", caller()->name);
    }
    TRY(device_initialize());
    if (needs == NEEDS_INITIALIZATION)
        return CUDA_SUCCESS;
    TRY(context_check_not_in_callback());
    if (needs == NEEDS_CONTEXT || caller()->runtime)
        return context_require();
    return context_current() ? context_fault(context_current()) : CUDA_SUCCESS;
}

static CUresult convert(char letter, uint64_t *word, size_t position)
{
    static const char handle_letters[] = {
        [HANDLE_CONTEXT] = 'c',     [HANDLE_EVENT] = 'e',
        [HANDLE_MODULE] = 'm',      [HANDLE_LINKER] = 'l',
        [HANDLE_POOL] = 'p',        [HANDLE_GRAPH] = 'g',
        [HANDLE_NODE] = 'n',        [HANDLE_EXECUTABLE] = 'x',
        [HANDLE_ARRAY] = 'a',       [HANDLE_MIPMAPPED_ARRAY] = 'A',
        [HANDLE_USER_OBJECT] = 'u',
    };
    void *object = NULL;
    switch (letter) {
    case '.':
        return CUDA_SUCCESS;
    case 'o':
        if (*word)
            return CUDA_SUCCESS;
        return mistake(CUDA_ERROR_INVALID_VALUE,
                       "where a call returns a value through a pointer, pass a variable's address",
                       "argument %zu of %s is a null pointer", position + 1, caller()->name);
    case 'd':
        return check_device((int)*word);
    case 'D':
        return device_exists((int)*word) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
    case 'C':
        if (*word)
            return convert('c', word, position);
        *word = (uint64_t)context_current();
        return *word ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
    case 's':
        TRY(stream_resolve(*word, (Stream **)&object));
        break;
    case 'k':
        TRY(registry_find_kernel(*word, (Kernel **)&object));
        break;
    default: {
        const char *found = memchr(handle_letters, letter, sizeof handle_letters);
        TRY(handle_resolve((HandleKind)(found - handle_letters), *word, &object));
    }
    }
    *word = (uint64_t)object;
    return CUDA_SUCCESS;
}

// Passing the same words in the same order puts every argument where the caller had it.
static uint64_t invoke(AnyFunction function, const uint64_t *word)
{
#define FIVE uint64_t, uint64_t, uint64_t, uint64_t, uint64_t
#define FIVE_FROM(at) word[at], word[(at) + 1], word[(at) + 2], word[(at) + 3], word[(at) + 4]
    _Static_assert(CALL_WORDS == 20, "all words are passed");
    return ((uint64_t(*)(FIVE, FIVE, FIVE, FIVE))function)(FIVE_FROM(0), FIVE_FROM(5),
                                                           FIVE_FROM(10), FIVE_FROM(15));
}

static uint64_t serve(const Entry *entry, uint64_t *words, void *struct_result)
{
    const Call *call = entry->call;
    if (!call) {
        report_unsupported("the CPU engine does not support %s; `--engine gpu` runs the program on "
                           "a real GPU",
                           caller()->name);
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    if (!reserve_renew() && entry->needs_memory)
        return no_memory_to("serve %s", caller()->name);
    TRY(meet_needs(call->needs));
    if (call->is_unsafe)
        TRY(capture_check_unsafe());
    if (call->arguments[0] == '*')
        return ((CUresult(*)(const uint64_t *))call->function)(words);
    for (size_t at = 0; call->arguments[at]; at++)
        TRY(convert(call->arguments[at], &words[at], at));
    if (call->gives == GIVES_STRUCT && struct_result) {
        memmove(words + 1, words, (CALL_WORDS - 1) * sizeof *words);
        words[0] = (uint64_t)struct_result;
    }
    return invoke(call->function, words);
}

uint64_t call_dispatch(uint32_t number, uint64_t *words, const void *return_address,
                       void *struct_result)
{
    int saved_errno = errno;
    bool is_nested = device_lock_is_mine(); // in a function of the program's that a call runs
    if (!is_nested)
        device_lock();
    const Entry *entry = entry_for(number);
    if (!is_nested && uses_context(entry->call))
        queue_give_way();
    if (!is_nested && entry->destroys && !queue_in_callback())
        queue_await_disuse(words[0]);
    Caller *current = caller(), outer = *current;
    *current =
        (Caller){entry->name, number >> ENTRY_INDEX_BITS, entry->per_thread_stream, return_address};
    if (!entry->is_registration)
        report_cuda_used();
    uint64_t result = serve(entry, words, struct_result);
    CUresult error = (CUresult)result;
    if (current->runtime && (!entry->call || entry->call->gives == GIVES_STATUS) &&
        error != CUDA_SUCCESS && error != CUDA_ERROR_NOT_READY)
        *last_error() = error;
    *current = outer;
    if (!is_nested)
        device_unlock();
    errno = saved_errno;
    return result;
}
