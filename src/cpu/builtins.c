// The system calls of the PTX ABI: vprintf, malloc, free and __assertfail.
#include "cpu/builtins.h"

#include "check/stop.h"
#include "cpu/device_runtime.h"
#include "cpu/failure.h"
#include "cpu/heap.h"
#include "cpu/memory/local.h"
#include "cpu/print.h"
#include "cpu/taint.h"
#include "cpu/warp.h"
#include "memory/condition.h"
#include "report/channel.h"

static uint64_t print(const Reader *caller, const uint64_t *arguments)
{
    return (uint64_t)print_formatted(caller, arguments[0], arguments[1]);
}

static uint64_t fail_assertion(const Reader *caller, const uint64_t *arguments)
{
    enum { LONGEST = 1000 };
    char *condition = reader_string(caller, arguments[0], LONGEST),
         *file = reader_string(caller, arguments[1], LONGEST);
    Finding *finding = failure_trap(caller->worker, caller->call, caller->lane, LAUNCH_ASSERTED);
    if (finding) {
        stop_word_assertion(finding, condition);
        if (!caller->call->detail->instruction->location)
            finding_add_note(finding, "the assertion is at %s:%u", file, (unsigned)arguments[2]);
        witness_submit(&caller->worker->witness, finding);
    }
    free(condition);
    free(file);
    return 0;
}

static uint64_t set_condition(const Reader *caller, const uint64_t *arguments)
{
    uint32_t *condition = condition_find(arguments[0]);
    if (condition)
        __atomic_store_n(condition, (uint32_t)arguments[1], __ATOMIC_RELAXED);
    else
        failure_stop(
            caller->worker, caller->call, caller->lane, LAUNCH_ILLEGAL_ADDRESS,
            "cudaGraphSetConditional is given something that is no condition",
            "pass a handle from cudaGraphConditionalHandleCreate whose graph still exists");
    return 0;
}

static const struct {
    const char *name;
    Builtin *run;
} builtins[] = {
    {"vprintf", print},
    {"malloc", heap_allocate},
    {"free", heap_free},
    {"cudaGraphSetConditional", set_condition},
    {"__assertfail", fail_assertion},
};

static uint64_t take_argument(const Reader *caller, const PtxVariable *variable)
{
    Worker *worker = caller->worker;
    Taint taint;
    if (local_get_taint(worker, variable, caller->lane, &taint))
        taint_report(worker, taint, USE_PRINT, place_of(worker->frame, caller->call), caller->lane);
    return local_get(worker->frame, variable, caller->lane);
}

static void call_for_lane(Builtin *builtin, Reader caller)
{
    Frame *frame = caller.worker->frame;
    const PtxOperand *results = &caller.call->detail->instruction->operands[0], *list = results + 2;
    uint64_t arguments[MOST_ARGUMENTS] = {0};
    for (uint32_t at = 0; at < LESSER(list->count, MOST_ARGUMENTS); at++)
        arguments[at] = take_argument(&caller, list->elements[at].variable);
    uint64_t result = builtin(&caller, arguments);
    if (builtin == heap_allocate && !result)
        caller.worker->grid->heap_ran_out = true;
    if (results->count)
        local_set(frame, results->elements[0].variable, caller.lane, result);
}

void builtin_call(Worker *worker, const Op *call, const PtxFunction *function, LaneMask lanes)
{
    Builtin *builtin = device_runtime_find(function->name);
    for (size_t at = 0; !builtin && at < COUNT_OF(builtins); at++)
        if (strcmp(builtins[at].name, function->name) == 0)
            builtin = builtins[at].run;
    if (builtin) {
        FOR_EACH_LANE(lane, lanes)
            if (!launch_has_failed(worker))
                call_for_lane(builtin, (Reader){worker, call, lane});
        return;
    }
    if (worker_fail(worker, LAUNCH_UNSUPPORTED))
        report_unsupported("`%s` calls `%s`, for which the program has no PTX (closed "
                           "device libraries cannot run on the CPU engine)",
                           call->detail->instruction->function->name, function->name);
}
