// Captures host stacks. Unwinding takes microseconds, so a thread remembers where the return
// addresses of its recent stacks lay, and recognizes a repeat by finding them there again.
#include "report/host_stack.h"

#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unwind.h>

#include "base/host_maps.h"
#include "base/map.h"
#include "clients/julia_frames.h"
#include "clients/python_frames.h"

enum { RECENT_TRACES = 16, MOST_PYTHON_FRAMES = 32 };

typedef struct {
    const void *origin; // the frame of host_stack_here; NULL if the trace cannot be recognized
    const HostStack *stack;
    size_t count;
    uintptr_t returns[MAX_HOST_FRAMES];
    uint32_t offsets[MAX_HOST_FRAMES]; // from `origin` to where each return address is saved
} Trace;

typedef struct {
    Trace *trace;
    uintptr_t caller; // the return address of host_stack_here, where the stack starts
} Unwinding;

typedef struct {
    uintptr_t address, bias;
    uint64_t identity; // 0 if no module holds the address
} ModuleSearch;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Map stacks;       // by a hash of their return addresses
static Map module_paths; // by identity
static Arena texts;      // of Python frames

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void release_lock(void)
{
    pthread_mutex_unlock(&lock);
}

// Before other constructors, so that fork takes this innermost lock after theirs.
__attribute__((constructor(101))) static void guard_against_fork(void)
{
    pthread_atfork(take_lock, release_lock, release_lock);
}

static int match_module(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    ModuleSearch *search = context;
    for (unsigned i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            search->address - module->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
            search->bias = module->dlpi_addr;
            search->identity =
                hash_bytes(module->dlpi_name, strlen(module->dlpi_name), module->dlpi_addr) | 1;
            return 1;
        }
    }
    return 0;
}

// The kernel's name for a mapping is absolute, however it was opened and whatever the working
// directory is by now.
static char *mapped_path(uintptr_t address)
{
    HostMaps all = host_maps_read();
    const HostMap *map = host_map_at(&all, address);
    char *path = map && map->name[0] == '/' ? strdup(map->name) : NULL;
    host_maps_release(&all);
    return path;
}

static HostFrame locate(uintptr_t address)
{
    // Not under the lock: a constructor may call CUDA while its thread holds the loader's.
    ModuleSearch search = {.address = address};
    dl_iterate_phdr(match_module, &search);
    if (!search.identity)
        return (HostFrame){.address = address};

    take_lock();
    char *path = map_get(&module_paths, search.identity);
    if (!path) {
        path = mapped_path(address);
        if (path)
            map_put(&module_paths, search.identity, path);
    }
    release_lock();
    return (HostFrame){.module = path, .address = address - search.bias};
}

static const HostStack *find_stack(uint64_t key)
{
    take_lock();
    const HostStack *stack = map_get(&stacks, key);
    release_lock();
    return stack;
}

// Returns `stack`, or the equal one that another thread has kept meanwhile.
static const HostStack *keep_stack(uint64_t key, HostStack *stack)
{
    take_lock();
    HostStack *rival = map_get(&stacks, key);
    if (rival) {
        free(stack);
        stack = rival;
    } else {
        map_put(&stacks, key, stack);
    }
    release_lock();
    return stack;
}

static const HostStack *intern(const Trace *trace)
{
    uint64_t key = hash_bytes(trace->returns, trace->count * sizeof(uintptr_t), 0);
    const HostStack *known = find_stack(key);
    if (known)
        return known;

    HostStack *stack = allocate(sizeof(HostStack) + trace->count * sizeof(HostFrame));
    stack->count = trace->count;
    for (size_t i = 0; i < trace->count; i++)
        stack->frames[i] = locate(trace->returns[i] - 1);
    return keep_stack(key, stack);
}

__attribute__((no_sanitize("address", "thread"))) static uintptr_t saved_word(const Trace *trace,
                                                                              size_t frame)
{
    return *(const uintptr_t *)((const char *)trace->origin + trace->offsets[frame]);
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *argument)
{
    Unwinding *unwinding = argument;
    Trace *trace = unwinding->trace;
    int interrupted;
    uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
    if (!address)
        return _URC_END_OF_STACK;
    if (trace->count == 0 && address != unwinding->caller)
        return _URC_NO_REASON;

    // A signal leaves the address of the instruction itself, a call that of the next one.
    trace->returns[trace->count] = address + (interrupted != 0);
    uintptr_t offset = _Unwind_GetCFA(context) - sizeof address - (uintptr_t)trace->origin;
    trace->offsets[trace->count] = (uint32_t)offset;
    if (trace->origin &&
        (interrupted || offset > UINT32_MAX || saved_word(trace, trace->count) != address))
        trace->origin = NULL;
    return ++trace->count < MAX_HOST_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static bool is_current(const Trace *trace)
{
    for (size_t frame = 0; frame < trace->count; frame++)
        if (saved_word(trace, frame) != trace->returns[frame])
            return false;
    return true;
}

// Between the interpreter and CUDA lie the modules of Python and of its packages, and perhaps
// native code of the user's, which is kept.
static void add_native_frames(HostStack *stack, const HostStack *native)
{
    const char *interpreter = locate(python_interpreter()).module;
    for (size_t i = 0; i < LESSER(native->count, MAX_HOST_FRAMES - MOST_PYTHON_FRAMES); i++) {
        const char *module = native->frames[i].module;
        if (module == interpreter)
            return;
        if (module && !strstr(module, "/lib/python3") && !strstr(module, "/libffi"))
            stack->frames[stack->count++] = native->frames[i];
    }
}

static const HostStack *with_python_frames(const HostStack *native)
{
    PythonFrame frames[MOST_PYTHON_FRAMES];
    size_t count = python_frames(frames, COUNT_OF(frames));
    if (!count)
        return native;
    uint64_t key = (uintptr_t)native;
    for (size_t i = 0; i < count; i++)
        key = python_hash_frame(frames[i], key);
    const HostStack *known = find_stack(key);
    if (known)
        return known;

    HostStack *stack = allocate(sizeof(HostStack) +
                                LESSER(native->count + count, MAX_HOST_FRAMES) * sizeof(HostFrame));
    add_native_frames(stack, native);
    take_lock();
    for (const PythonFrame *frame = frames; frame < frames + count; frame++)
        stack->frames[stack->count++] =
            (HostFrame){.function = python_text(&texts, frame->function),
                        .file = python_text(&texts, frame->file),
                        .line = frame->line};
    release_lock();
    return keep_stack(key, stack);
}

static const HostStack *with_julia_frames(const Trace *trace)
{
    JuliaFrame frames[MAX_HOST_FRAMES], statement = julia_statement();
    if (!statement.file)
        return trace->stack;
    uint64_t key = hash_bytes(statement.file, strlen(statement.file),
                              scramble((uintptr_t)trace->stack) + statement.line);
    const HostStack *known = find_stack(key);
    if (known)
        return known;

    size_t count = julia_frames(trace->returns, trace->count, frames, COUNT_OF(frames) - 1);
    take_lock();
    statement.file = arena_string(&texts, statement.file, strlen(statement.file));
    release_lock();
    if (statement.line && (!count || strcmp(frames[count - 1].function, statement.function) != 0))
        frames[count++] = statement;
    HostStack *stack = allocate(sizeof(HostStack) + count * sizeof(HostFrame));
    for (const JuliaFrame *frame = frames; frame < frames + count; frame++)
        stack->frames[stack->count++] =
            (HostFrame){.function = frame->function, .file = frame->file, .line = frame->line};
    return keep_stack(key, stack);
}

NEVER_INLINE const HostStack *host_stack_here(void)
{
    static _Thread_local Trace recent[RECENT_TRACES];
    static _Thread_local unsigned oldest;

    const void *origin = __builtin_frame_address(0);
    for (const Trace *trace = recent; trace < recent + RECENT_TRACES; trace++)
        if (trace->origin == origin && is_current(trace))
            return with_python_frames(with_julia_frames(trace));

    Trace trace = {.origin = origin};
    Unwinding unwinding = {&trace, (uintptr_t)__builtin_return_address(0)};
    _Unwind_Backtrace(add_frame, &unwinding);
    trace.stack = intern(&trace);
    if (trace.origin && trace.count)
        recent[oldest++ % RECENT_TRACES] = trace;
    return with_python_frames(with_julia_frames(&trace));
}
