// A launch that --timeout ends, in words.
#include "check/waits.h"

static const char *const activities[] = {
    [WAIT_FOR_MEMORY] = "polling memory here",
    [WAIT_IN_LOOP] = "running here",
    [WAIT_AT_BARRIER] = "waiting at this barrier",
    [WAIT_FOR_LANES] = "waiting here for other lanes of the warp",
    [WAIT_FOR_CLUSTER] = "waiting here for the rest of the cluster",
};

void waits_report_timeout(Witness *witness, const Waits *waits)
{
    const Wait *first = &waits->waits[0];
    Finding *finding = witness_notice(witness, FINDING_DEADLOCK, first->place, 0, 1);
    finding->message =
        finding_text(finding, "`%s` is still running after %u second%s", finding->kernel,
                     waits->seconds, waits->seconds == 1 ? "" : "s");
    for (const Wait *wait = first; wait < first + waits->count; wait++) {
        Site *site = witness_site(witness, finding, "waits", wait->place, wait->thread);
        site->incidental = wait != first;
        site->note = finding_text(finding, "%u thread%s %s", wait->threads,
                                  wait->threads == 1 ? " is" : "s are", activities[wait->kind]);
    }
    if (waits->unstarted_blocks)
        finding_add_note(finding, "%u more block%s not started", waits->unstarted_blocks,
                         waits->unstarted_blocks == 1 ? " has" : "s have");
    finding->help = "if the kernel is only slow, raise --timeout; if not, check the condition that "
                    "should end this loop, and follow one thread with --trace";
    witness_submit(witness, finding);
}
