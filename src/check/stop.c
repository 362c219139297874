// Traps, failed assertions and bad frees in device code, in words.
#include "check/stop.h"

#include <inttypes.h>

#include "check/describe.h"

void stop_word_trap(Finding *finding)
{
    finding->message = "the kernel stopped itself with a trap";
    finding->help = "a check in this code or in a library that it calls failed: look at the "
                    "condition that leads here";
}

void stop_suspect_grid_barrier(Finding *finding)
{
    finding_add_note(finding, "the kernel uses its grid as a cooperative group, but this launch is "
                              "not cooperative, and grid.sync() then traps");
    finding->help = "if the trap is in grid.sync(), launch the kernel with "
                    "cudaLaunchCooperativeKernel; if not, look at the condition that leads here";
}

void stop_word_assertion(Finding *finding, const char *condition)
{
    finding->message = finding_text(finding, "assertion failed: %s", condition);
    finding->help = "the condition is false in this thread: correct the data that reaches it, or "
                    "the condition";
}

void stop_report_bad_free(Witness *witness, Place place, ThreadId thread, uint64_t address,
                          const Allocation *allocation)
{
    Finding *finding = witness_notice(witness, FINDING_INVALID_FREE, place, 0, 1);
    if (!finding)
        return;
    witness_site(witness, finding, "free", place, thread);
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
    witness_submit(witness, finding);
}
