// The system calls of the PTX ABI: vprintf, malloc, free and __assertfail.
#include "cpu/builtins.h"

#include <inttypes.h>

#include "check/describe.h"
#include "cpu/control.h"
#include "cpu/memory/local.h"
#include "cpu/print.h"
#include "cpu/warp.h"
#include "report/channel.h"

enum { MOST_ARGUMENTS = 5, HEAP_GRAIN = 16 };

typedef uint64_t Builtin(const Reader *caller, const uint64_t arguments[MOST_ARGUMENTS]);

static _Atomic uint64_t heap_in_use;

static uint64_t print(const Reader *caller, const uint64_t arguments[MOST_ARGUMENTS])
{
    return (uint64_t)print_formatted(caller, arguments[0], arguments[1]);
}

static Actor actor_of(const Reader *caller)
{
    return (Actor){.instruction = caller->call->detail->instruction};
}

static uint64_t allocate_on_heap(const Reader *caller, const uint64_t arguments[MOST_ARGUMENTS])
{
    uint64_t size = arguments[0], limit = caller->worker->grid->launch->heap_limit;
    if (size > limit)
        return 0;
    uint64_t cost = align_up(size, HEAP_GRAIN);
    Allocation *allocation = atomic_fetch_add(&heap_in_use, cost) + cost <= limit
                                 ? allocation_create(ALLOCATION_HEAP, size, actor_of(caller))
                                 : NULL;
    if (!allocation)
        atomic_fetch_sub(&heap_in_use, cost);
    return allocation ? allocation->address : 0;
}

static void report_invalid_free(const Reader *caller, uint64_t address,
                                const Allocation *allocation)
{
    Worker *worker = caller->worker;
    Place place = place_of(worker->frame, caller->call);
    Finding *finding = witness_notice(&worker->witness, FINDING_INVALID_FREE, place, 0, 1);
    if (!finding)
        return;
    witness_site(&worker->witness, finding, "free", place, thread_of(worker->warp, caller->lane));
    const char *object = allocation ? describe_allocation(finding, allocation) : NULL;
    finding->help =
        "pass free exactly the pointer that malloc returned in device code, and only once";
    if (!allocation)
        finding->message =
            finding_text(finding, "free of 0x%" PRIx64 ", which malloc did not return", address);
    else if (allocation->kind != ALLOCATION_HEAP)
        finding->message =
            finding_text(finding, "a kernel frees %s, which only the host can free", object);
    else if (address != allocation->address)
        finding->message =
            finding_text(finding, "free of a pointer that is not the start of %s", object);
    else
        finding->message = finding_text(finding, "%s is freed a second time", object);
    if (allocation)
        describe_history(finding, allocation);
    witness_submit(&worker->witness, finding);
}

static uint64_t free_on_heap(const Reader *caller, const uint64_t arguments[MOST_ARGUMENTS])
{
    static pthread_mutex_t freeing = PTHREAD_MUTEX_INITIALIZER;
    uint64_t address = arguments[0];
    if (!address)
        return 0;
    Allocation *allocation = allocation_near(address);
    pthread_mutex_lock(&freeing);
    if (allocation && allocation->kind == ALLOCATION_HEAP && allocation->address == address &&
        !allocation->is_freed) {
        atomic_fetch_sub(&heap_in_use, align_up(allocation->size, HEAP_GRAIN));
        allocation_free(allocation, actor_of(caller));
    } else {
        report_invalid_free(caller, address, allocation);
    }
    pthread_mutex_unlock(&freeing);
    return 0;
}

static uint64_t fail_assertion(const Reader *caller, const uint64_t arguments[MOST_ARGUMENTS])
{
    enum { LONGEST = 1000 };
    char *condition = reader_string(caller, arguments[0], LONGEST),
         *file = reader_string(caller, arguments[1], LONGEST);
    Finding *finding = control_trap(caller->worker, caller->call, caller->lane, LAUNCH_ASSERTED);
    if (finding) {
        finding->message = finding_text(finding, "assertion failed: %s", condition);
        if (!caller->call->detail->instruction->location)
            finding_add_note(finding, "the assertion is at %s:%u", file, (unsigned)arguments[2]);
        finding->help = "the condition is false in this thread: correct the data that reaches it, "
                        "or the condition";
        witness_submit(&caller->worker->witness, finding);
    }
    free(condition);
    free(file);
    return 0;
}

static const struct {
    const char *name;
    Builtin *run;
} builtins[] = {
    {"vprintf", print},
    {"malloc", allocate_on_heap},
    {"free", free_on_heap},
    {"__assertfail", fail_assertion},
};

static void call_for_lane(Builtin *builtin, Reader caller)
{
    Frame *frame = caller.worker->frame;
    const PtxOperand *results = &caller.call->detail->instruction->operands[0], *list = results + 2;
    uint64_t arguments[MOST_ARGUMENTS] = {0};
    for (uint32_t at = 0; at < LESSER(list->count, MOST_ARGUMENTS); at++)
        arguments[at] = local_get(frame, list->elements[at].variable, caller.lane);
    uint64_t result = builtin(&caller, arguments);
    if (results->count)
        local_set(frame, results->elements[0].variable, caller.lane, result);
}

void builtin_call(Worker *worker, const Op *call, const PtxFunction *function, LaneMask lanes)
{
    for (size_t at = 0; at < COUNT_OF(builtins); at++) {
        if (strcmp(builtins[at].name, function->name) != 0)
            continue;
        FOR_EACH_LANE(lane, lanes)
            if (!grid_has_failed(worker->grid))
                call_for_lane(builtins[at].run, (Reader){worker, call, lane});
        return;
    }
    if (worker_fail(worker, LAUNCH_UNSUPPORTED))
        report_unsupported(
            "`%s` calls `%s`, for which the program has no PTX (launches from device "
            "code and closed device libraries cannot run on the CPU engine)",
            call->detail->instruction->function->name, function->name);
}
