// Deadlocks, timeouts, barrier divergence and wrong warp masks, in words.
#include "check/waits.h"

#include <inttypes.h>

#include "check/describe.h"
#include "check/dialect.h"

static bool has_same_location(const Spin *a, const Spin *b)
{
    return a->object.allocation == b->object.allocation && a->offset == b->offset;
}

// Keeps the report the same whichever worker adds its threads first.
static bool is_told_before(const Wait *a, const Wait *b)
{
    if (a->kind != b->kind)
        return a->kind < b->kind;
    if (!a->expected != !b->expected) // a count can be wrong
        return a->expected;
    return a->thread.block < b->thread.block;
}

void waits_add(Waits *waits, Wait wait)
{
    enum { MOST_AT_ONE_PLACE = 2 };
    unsigned here = 0;
    Wait *end = waits->waits + waits->count;
    for (Wait *known = waits->waits; known < end; known++) {
        if (known->place == wait.place &&
            (has_same_location(&known->spin, &wait.spin) || ++here == MOST_AT_ONE_PLACE)) {
            known->threads += wait.threads;
            return;
        }
    }
    for (Wait *known = waits->waits; known < end; known++) {
        if (is_told_before(&wait, known)) {
            Wait later = *known;
            *known = wait;
            wait = later;
        }
    }
    if (waits->count < MOST_WAITS)
        waits->waits[waits->count++] = wait;
}

static const char *tell_count(Finding *finding, int64_t missing, const char *unit)
{
    uint64_t count = missing < 0 ? -(uint64_t)missing : (uint64_t)missing;
    return finding_text(finding, "%s %" PRIu64 " %s%s%s", missing < 0 ? "has had" : "lacks", count,
                        unit, plural(count), missing < 0 ? " too many" : "");
}

// What keeps an mbarrier's phase from completing.
static const char *tell_counts(Finding *finding, const Spin *spin)
{
    const char *arrivals = tell_count(finding, (int64_t)spin->value, "arrival"),
               *bytes = tell_count(finding, spin->missing_bytes, "byte");
    if (!spin->value || !spin->missing_bytes)
        return spin->missing_bytes ? bytes : arrivals;
    return finding_text(finding, "%s and %s", arrivals, bytes);
}

static const char *tell_spin(Finding *finding, const Spin *spin)
{
    const char *object = object_describe(finding, &spin->object);
    if (spin->is_mbarrier)
        return finding_text(finding, "for the mbarrier at byte %" PRIu64 " of %s, which %s",
                            spin->offset, object, tell_counts(finding, spin));
    return finding_text(finding, "for byte %" PRIu64 " of %s to change, but it stays %" PRIu64,
                        spin->offset, object, spin->value);
}

static const char *tell_wait(Finding *finding, const Wait *wait)
{
    switch (wait->kind) {
    case WAIT_FOR_MEMORY:
        return tell_spin(finding, &wait->spin);
    case WAIT_IN_LOOP:
        return "in a loop that changes nothing";
    case WAIT_AT_BARRIER:
        if (!wait->expected)
            return "for the rest of the block";
        return finding_text(finding, "at barrier %u, which expects %u threads and has %u",
                            wait->barrier, wait->expected, wait->arrived);
    case WAIT_FOR_LANES:
        return "for other lanes of the warp";
    case WAIT_FOR_CLUSTER:
        break;
    }
    return "for the rest of the cluster";
}

static const char *advise_deadlock(const Waits *waits)
{
    const Wait *first = &waits->waits[0];
    if (first->kind == WAIT_IN_LOOP)
        return "nothing in this loop can end it: if it waits for memory to change, read that "
               "memory atomically or as volatile, or the compiler reads it only once";
    if (first->kind != WAIT_FOR_MEMORY)
        return "every thread that a barrier expects has to arrive, as often as the others wait: "
               "check the thread counts and the loops around it";
    if (first->spin.is_mbarrier)
        return "make the mbarrier's count and expected bytes match the arrivals and copies of one "
               "phase; a thread that exits does not count as arrived";
    if (waits->unstarted_blocks)
        return "if these blocks wait for later ones, use a smaller grid with a cooperative launch, "
               "or a second launch; if for a lock, release it on every path";
    return "whoever could change it has exited or waits too: release a lock on every path, "
           "including early returns; take several locks in one order; and make sure that a flag is "
           "set by a thread that does not wait for it";
}

void waits_report_deadlock(Witness *witness, const Waits *waits)
{
    const Wait *first = &waits->waits[0];
    Finding *finding = witness_notice(witness, FINDING_DEADLOCK, first->place, 0, 1);
    finding->message =
        waits->seconds
            ? finding_text(finding, "no thread has made progress for %u seconds", waits->seconds)
            : "the launch can never end: all of its remaining threads wait";
    for (const Wait *wait = first; wait < first + waits->count; wait++) {
        Site *site = witness_site(witness, finding, "waits", wait->place, wait->thread);
        site->note = finding_text(finding, "%s here %s",
                                  wait->threads == 1 ? "this thread waits" : "threads wait",
                                  tell_wait(finding, wait));
    }
    if (waits->unstarted_blocks)
        finding_add_note(finding,
                         "%u more blocks cannot start until these end, since the device is full",
                         waits->unstarted_blocks);
    if (first->kind == WAIT_FOR_MEMORY)
        object_set_subject(finding, &first->spin.object, (int64_t)first->spin.offset, 1);
    finding->help = advise_deadlock(waits);
    witness_submit(witness, finding);
}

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
    finding->message = finding_text(finding, "`%s` is still running after %u second%s",
                                    finding->kernel, waits->seconds, plural(waits->seconds));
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

void waits_report_divergence(Witness *witness, Wait first, Wait second)
{
    Finding *finding =
        witness_notice(witness, FINDING_BARRIER_DIVERGENCE, LESSER(first.place, second.place),
                       GREATER(first.place, second.place), 1);
    if (!finding)
        return;
    finding->message = "threads of one block wait at different barriers";
    witness_site(witness, finding, "waits", first.place, first.thread);
    witness_site(witness, finding, "waits", second.place, second.thread)->note =
        "meanwhile others wait here";
    finding->help =
        finding_text(finding,
                     "all threads of a block must reach the same %s: move it out of the "
                     "branch, and give a loop around it the same number of rounds in all",
                     dialect_of(witness->inquiry->kernel)->block_barrier);
    witness_submit(witness, finding);
}

static const char mask_help[] =
    "the mask has a bit for each lane and must name exactly the lanes that make the call: "
    "0xffffffff for a whole warp, or the result of a ballot taken before the branch";

void waits_report_outsiders(Witness *witness, Wait wait, LaneMask mask)
{
    Finding *finding = witness_notice(witness, FINDING_WARP_SYNC, wait.place, 0, wait.threads);
    if (!finding)
        return;
    finding->message = finding_text(
        finding, "lane %u makes a warp-level call with the mask 0x%08x, which leaves it out",
        wait.thread.thread % WARP_SIZE, mask);
    witness_site(witness, finding, "called", wait.place, wait.thread);
    finding->help = mask_help;
    witness_submit(witness, finding);
}

void waits_report_absentees(Witness *witness, Wait wait, LaneMask mask, LaneMask absent,
                            Wait elsewhere)
{
    Finding *finding = witness_notice(witness, FINDING_WARP_SYNC, wait.place, 1, wait.threads);
    if (!finding)
        return;
    finding->message = finding_text(
        finding,
        "a warp-level call with the mask 0x%08x waits for lanes that never make it (0x%08x)", mask,
        absent);
    witness_site(witness, finding, "waits", wait.place, wait.thread);
    Site *site = witness_site(witness, finding, "waits", elsewhere.place, elsewhere.thread);
    site->incidental = true;
    site->note = elsewhere.place == wait.place ? "those lanes make it with another mask"
                                               : "those lanes wait here instead";
    finding->help = mask_help;
    witness_submit(witness, finding);
}
