// The current call, the names of errors, and reports of misused calls.
#include "check/caller.h"

#include <stdio.h>

#include "report/channel.h"

typedef struct {
    int number;
    const char *name;
} ErrorName;

#define ERROR(name, number) {number, #name},
static const ErrorName driver_errors[] = {
#include "driver_errors.def"
    {0}};
static const ErrorName runtime_errors[] = {
#include "runtime_errors.def"
    {0}};
#undef ERROR

Caller *caller(void)
{
    static _Thread_local Caller current;
    return &current;
}

const HostStack *caller_stack(void)
{
    Caller *current = caller();
    if (!current->stack)
        current->stack = host_stack_here();
    return current->stack;
}

const char *error_name(int error, bool of_runtime)
{
    const ErrorName *known = of_runtime ? runtime_errors : driver_errors;
    while (known->name && known->number != error)
        known++;
    return known->name;
}

CUresult mistake(CUresult error, const char *help, const char *format, ...)
{
    Finding *finding = finding_new(FINDING_API_ERROR);
    va_list arguments;
    va_start(arguments, format);
    finding->message = arena_vformat(&finding->arena, format, arguments);
    va_end(arguments);
    finding->help = help;
    finding_add_host_site(finding, "called", caller_stack());
    if (error != CUDA_SUCCESS)
        finding_add_note(finding, "%s does nothing and returns %s", caller()->name,
                         error_name((int)error, caller()->runtime));
    report_finding(finding);
    return error;
}

CUresult unsupported_with(const char *feature)
{
    report_unsupported("the CPU engine does not support %s with %s; `--engine gpu` runs the "
                       "program on a real GPU",
                       caller()->name, feature);
    return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult no_memory_to(const char *format, ...)
{
    char task[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(task, sizeof task, format, arguments);
    va_end(arguments);
    report_unsupported("there is no memory left for warpsan to %s, so the program gets CUDA's "
                       "out-of-memory error; allow it more memory, or try a smaller input, fewer "
                       "--jobs or --checks memory",
                       task);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult check_flags(unsigned flags, unsigned known)
{
    if (!(flags & ~known))
        return CUDA_SUCCESS;
    return mistake(CUDA_ERROR_INVALID_VALUE, "pass only the flags that belong to this call",
                   "%s is given the invalid flags %#x", caller()->name, flags);
}
