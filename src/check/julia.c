// A thread that throws fills in the exception record, which the kernel's first parameter points
// to, prints, sets the record's status, fences and exits. The other threads go on, and the host
// throws when it next synchronizes.
#include "check/julia.h"

#include <string.h>

// As ExceptionInfo_st in CUDA.jl. The strings are absent for exceptions that the user throws.
typedef struct {
    int32_t status, output_lock, thread[3], block[3];
    uint64_t type, reason;
} ExceptionRecord;

static const Allocation *exception_record(const Inquiry *inquiry)
{
    const PtxFunction *kernel = inquiry->kernel;
    uint64_t address;
    if (!kernel->parameter_count || kernel->parameters[0]->argument ||
        kernel->parameters[0]->size < sizeof address)
        return NULL;
    memcpy(&address, inquiry->arguments + kernel->parameters[0]->offset, sizeof address);
    const Allocation *record = allocation_near(address);
    return record && record->address == address && !record->is_freed ? record : NULL;
}

bool julia_is_runtime_state(const Inquiry *inquiry, const Object *object)
{
    if (object->kind == OBJECT_SHARED)
        return object->variable && (strcmp(object->variable->name, "global_random_keys") == 0 ||
                                    strcmp(object->variable->name, "global_random_counters") == 0);
    if (object->kind != OBJECT_ALLOCATION)
        return false;
    // The GPU engine does not keep the arguments, and knows the record only as pinned memory.
    return inquiry->arguments ? object->allocation == exception_record(inquiry)
                              : object->allocation->kind == ALLOCATION_PINNED;
}

// NULL unless the address is in a variable of a module.
static const char *constant_string(Finding *finding, uint64_t address)
{
    const Allocation *variable = allocation_near(address);
    if (!variable || !variable->name || variable->is_freed ||
        address - variable->address >= variable->size)
        return NULL;
    const char *text = (const char *)variable->bytes + (address - variable->address);
    return arena_string(&finding->arena, text,
                        strnlen(text, variable->address + variable->size - address));
}

static void word_exception(Finding *finding, const ExceptionRecord *record)
{
    const char *type = constant_string(finding, record->type);
    const char *reason = constant_string(finding, record->reason);
    finding->message =
        finding_text(finding, "the kernel threw %s%s%s", type ? type : "an exception",
                     reason ? ": " : "", reason ? reason : "");
    finding_add_note(finding, "the thread ends here, and CUDA.jl throws a KernelException when the "
                              "host next synchronizes");
    if (type && strcmp(type, "BoundsError") == 0)
        finding->help = "compare the index with the array's size before the access (a grid that is "
                        "rounded up has spare threads); with @inbounds, warpsan shows how far "
                        "outside it lies";
    else if (type && strcmp(type, "InexactError") == 0)
        finding->help = "the value does not fit the type that it is converted to: round it, widen "
                        "the type, or wrap around on purpose with x % T";
    else
        finding->help = "a kernel cannot catch an exception: correct the data that reaches this "
                        "line, or test for the case first";
}

// The user may call exit() too, but without the fence.
static bool follows_fence(const PtxInstruction *exit)
{
    return exit > exit->function->instructions &&
           (exit[-1].opcode == PTX_MEMBAR || exit[-1].opcode == PTX_FENCE);
}

void julia_note_exit(Witness *witness, Place place, ThreadId thread, unsigned thread_count)
{
    const Allocation *allocation = exception_record(witness->inquiry);
    if (!allocation || !follows_fence(places_instruction(witness->inquiry->places, place)))
        return;
    ExceptionRecord record = {0};
    memcpy(&record, allocation->bytes, LESSER(sizeof record, allocation->size));
    Finding *finding =
        record.status ? witness_notice(witness, FINDING_TRAP, place, 0, thread_count) : NULL;
    if (!finding)
        return;
    witness_site(witness, finding, "trapped", place, thread);
    word_exception(finding, &record);
    witness_submit(witness, finding);
}
