// Work runs one piece after another in the order of the requests, which every stream and event
// allows, so those need no state.
#include "cpu/device_runtime.h"

#include "base/reserve.h"
#include "check/shape.h"
#include "cpu/children.h"
#include "cpu/failure.h"
#include "cpu/heap.h"
#include "cpu/memory/local.h"
#include "cpu/warp.h"

enum { SUCCESS = 0, NO_MEMORY = 2, INVALID_CONFIGURATION = 9, TAIL_STREAM = 3, SOME_STREAM = 16 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Children children;
static Map prepared;    // of Child, by the address of its parameter buffer
static Map last_errors; // by thread

Children cpu_take_children(void)
{
    Children taken = children;
    children = (Children){0};
    FOR_EACH_ENTRY(entry, &prepared)
        free(entry->value);
    map_release(&prepared);
    map_release(&last_errors);
    return taken;
}

static uint64_t thread_key(const Reader *caller)
{
    ThreadId thread = thread_of(caller->worker->warp, caller->lane);
    return (uint64_t)thread.block << 32 | thread.thread;
}

static uint64_t fail_with(const Reader *caller, uint64_t error)
{
    pthread_mutex_lock(&lock);
    map_put(&last_errors, thread_key(caller), (void *)error);
    pthread_mutex_unlock(&lock);
    return error;
}

static uint64_t peek_at_error(const Reader *caller, const uint64_t *arguments)
{
    (void)arguments;
    pthread_mutex_lock(&lock);
    uint64_t error = (uint64_t)map_get(&last_errors, thread_key(caller));
    pthread_mutex_unlock(&lock);
    return error;
}

static uint64_t take_error(const Reader *caller, const uint64_t *arguments)
{
    (void)arguments;
    pthread_mutex_lock(&lock);
    uint64_t error = (uint64_t)map_remove(&last_errors, thread_key(caller));
    pthread_mutex_unlock(&lock);
    return error;
}

static uint64_t add_child(Child child, uint64_t stream)
{
    child.is_tail = stream == TAIL_STREAM;
    pthread_mutex_lock(&lock);
    LIST_ADD(&children, child);
    pthread_mutex_unlock(&lock);
    return SUCCESS;
}

// Launches

static Dim3 size_argument(const Reader *caller, unsigned position)
{
    const PtxOperand *list = &caller->call->detail->instruction->operands[2];
    Dim3 size = {0};
    if (position < list->count)
        local_get_bytes(&size, sizeof size, caller->worker->frame,
                        list->elements[position].variable, caller->lane);
    return size;
}

static PtxFunction *kernel_at(const Worker *worker, uint64_t address)
{
    const PtxModule *module = worker->grid->launch->kernel->module;
    uint64_t index = layout_function_index(module->number, address);
    PtxFunction *function = index < module->function_count ? module->functions[index] : NULL;
    return function && function->is_kernel && function->is_defined ? function : NULL;
}

static uint64_t prepare_launch(const Reader *caller, const uint64_t *arguments)
{
    Child child = {kernel_at(caller->worker, arguments[0]), size_argument(caller, 1),
                   size_argument(caller, 2), (uint32_t)arguments[3]};
    if (!child.kernel) {
        failure_stop(caller->worker, caller->call, caller->lane, LAUNCH_ILLEGAL_INSTRUCTION,
                     "device code launches something that is no kernel of its program",
                     "take the kernel's address in device code, not on the host");
        return 0;
    }
    Actor actor = {.instruction = caller->call->detail->instruction};
    Allocation *buffer =
        allocation_create(ALLOCATION_HEAP, GREATER(child.kernel->parameter_size, 1), actor);
    if (!buffer) {
        reserve_note_shortage();
        return 0;
    }
    pthread_mutex_lock(&lock);
    map_put(&prepared, buffer->address, memcpy(NEW(Child), &child, sizeof child));
    pthread_mutex_unlock(&lock);
    return buffer->address;
}

static uint64_t refuse_shape(const Reader *caller, const Child *child)
{
    Worker *worker = caller->worker;
    Place place = place_of(worker->frame, caller->call);
    Finding *finding = witness_notice(&worker->witness, FINDING_API_ERROR, place, 0, 1);
    if (finding) {
        witness_site(&worker->witness, finding, "called", place,
                     thread_of(worker->warp, caller->lane));
        finding->message = finding_text(
            finding,
            "`%s` cannot be launched with " DIM3_FORMAT " blocks of " DIM3_FORMAT " threads",
            child->kernel->name, DIM3_VALUES(child->grid), DIM3_VALUES(child->block));
        finding->help =
            "skip the launch when there is no work, and give a block at most 1024 threads";
        witness_submit(&worker->witness, finding);
    }
    return fail_with(caller, INVALID_CONFIGURATION);
}

static uint64_t launch(const Reader *caller, const uint64_t *arguments)
{
    pthread_mutex_lock(&lock);
    Child *found = map_remove(&prepared, arguments[0]);
    pthread_mutex_unlock(&lock);
    if (!found)
        return fail_with(caller, NO_MEMORY);
    Child child = *found;
    free(found);
    Allocation *buffer = allocation_near(arguments[0]);
    if (!buffer || buffer->is_freed || buffer->size < child.kernel->parameter_size)
        return fail_with(caller, NO_MEMORY); // the kernel has passed the buffer to free
    bool is_valid = shape_is_valid(child.grid, child.block);
    if (is_valid)
        child.arguments = memcpy(allocate(buffer->size), buffer->bytes, buffer->size);
    allocation_free(buffer, (Actor){.instruction = caller->call->detail->instruction});
    return is_valid ? add_child(child, arguments[1]) : refuse_shape(caller, &child);
}

// Memory

static uint64_t copy(const Reader *caller, const uint64_t *arguments)
{
    if (!arguments[1] && arguments[2])
        reader_fetch(caller, 0, 1, &(uint64_t){0}); // which reports the null pointer
    return add_child((Child){.to = arguments[0], arguments[1], arguments[2]}, arguments[4]);
}

static uint64_t fill(const Reader *caller, const uint64_t *arguments)
{
    (void)caller;
    return add_child((Child){.to = arguments[0], 0, arguments[2], (uint8_t)arguments[1]},
                     arguments[3]);
}

static uint64_t allocate_memory(const Reader *caller, const uint64_t *arguments)
{
    uint64_t address = heap_allocate(caller, (uint64_t[MOST_ARGUMENTS]){arguments[1]});
    reader_store(caller, arguments[0], address);
    return address ? SUCCESS : fail_with(caller, NO_MEMORY);
}

// Streams and events

static uint64_t create(const Reader *caller, const uint64_t *arguments)
{
    reader_store(caller, arguments[0], SOME_STREAM);
    return SUCCESS;
}

static uint64_t keep_order(const Reader *caller, const uint64_t *arguments)
{
    (void)caller, (void)arguments;
    return SUCCESS;
}

Builtin *device_runtime_find(const char *name)
{
    static const struct {
        const char *name;
        Builtin *run;
    } calls[] = {
        {"GetParameterBufferV2", prepare_launch},
        {"LaunchDeviceV2", launch},
        {"PeekAtLastError", peek_at_error},
        {"GetLastError", take_error},
        {"MemcpyAsync", copy},
        {"MemsetAsync", fill},
        {"Malloc", allocate_memory},
        {"Free", heap_free},
        {"StreamCreateWithFlags", create},
        {"EventCreateWithFlags", create},
        {"StreamDestroy", keep_order},
        {"EventDestroy", keep_order},
        {"EventRecord", keep_order},
        {"StreamWaitEvent", keep_order},
    };
    if (strncmp(name, DEVICE_RUNTIME_PREFIX, strlen(DEVICE_RUNTIME_PREFIX)) != 0)
        return NULL;
    name += strlen(DEVICE_RUNTIME_PREFIX);
    size_t length = strcspn(name, "_"); // without the suffix for per-thread streams
    for (size_t at = 0; at < COUNT_OF(calls); at++)
        if (strlen(calls[at].name) == length && memcmp(calls[at].name, name, length) == 0)
            return calls[at].run;
    return NULL;
}
