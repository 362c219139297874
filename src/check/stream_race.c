// The wording of stream-race findings.
#include "check/stream_race.h"

#include <inttypes.h>

#include "check/describe.h"
#include "report/channel.h"

static const char *const stream_names[] = {
    [STREAM_LEGACY] = "the default stream",
    [STREAM_BLOCKING] = "a stream of its own",
    [STREAM_NON_BLOCKING] = "a non-blocking stream",
    [STREAM_GRAPH_BRANCH] = "a graph",
};

static const char *verb_of(Party party)
{
    return party.verb ?: party.writes ? "writes" : "reads";
}

static const char *name_of(Finding *finding, Party party)
{
    return party.kernel ? finding_text(finding, "kernel `%s`", party.kernel->name) : party.call;
}

// The access in the kernel if it is known, and the call that submitted the work.
static void add_party(Finding *finding, Party party)
{
    const char *role = party.writes ? "write" : "read";
    const char *note = finding_text(finding, "%s %s it, in %s", name_of(finding, party),
                                    verb_of(party), stream_names[party.stream_kind]);
    const PtxInstruction *instruction = party.instruction;
    if (instruction)
        describe_instruction(finding, role, instruction)->note = note;
    Site *call = finding_add_host_site(finding, instruction ? "launched" : role, party.stack);
    if (call && instruction)
        call->incidental = true;
    else if (call)
        call->note = note;
    if (party.kernel && !finding->kernel)
        finding->kernel = finding_text(finding, "%s", party.kernel->name);
}

static Finding *start(const Allocation *allocation, uint64_t offset, uint64_t length)
{
    Finding *finding = finding_new(FINDING_STREAM_RACE);
    finding->subject = (Subject){describe_allocation(finding, allocation), allocation->size,
                                 (int64_t)offset, length};
    return finding;
}

static bool is_pair(Party later, Party earlier, StreamKind one, StreamKind other)
{
    StreamKind first = earlier.stream_kind, second = later.stream_kind;
    return (first == one && second == other) || (first == other && second == one);
}

void stream_race_report(Party later, Party earlier, const Allocation *allocation, uint64_t offset)
{
    Finding *finding = start(allocation, offset, 1);
    bool is_in_graph = is_pair(later, earlier, STREAM_GRAPH_BRANCH, STREAM_GRAPH_BRANCH);
    finding->message = finding_text(
        finding, "%s %s memory that %s %s in another %s", name_of(finding, later), verb_of(later),
        name_of(finding, earlier), verb_of(earlier), is_in_graph ? "branch" : "stream");
    add_party(finding, later);
    add_party(finding, earlier);
    describe_history(finding, allocation);
    finding_add_note(finding,
                     "both touch byte %" PRIu64 " of %s, and no event or synchronization orders "
                     "them: a GPU may run them in either order, or at once",
                     offset, finding->subject.description);
    if (is_pair(later, earlier, STREAM_LEGACY, STREAM_NON_BLOCKING))
        finding_add_note(finding,
                         "a non-blocking stream and the default stream do not wait for each "
                         "other, and a call that names no stream uses the default one");
    finding->help =
        is_in_graph
            ? "make one node depend on the other; in a capture, join the streams with an event"
            : "put both in one stream, or record an event after the first (cudaEventRecord) and "
              "make the other stream wait for it (cudaStreamWaitEvent)";
    report_finding(finding);
}

static void finish_host_race(Finding *finding, Party work, const Allocation *allocation,
                             bool is_in_callback)
{
    add_party(finding, work);
    describe_history(finding, allocation);
    finding_add_note(finding, "%s is asynchronous: the call returns before the work is done",
                     work.kernel ? "a launch" : work.call);
    finding->help = "wait for the work first, with cudaStreamSynchronize, cudaEventSynchronize or "
                    "cudaDeviceSynchronize, or let the host use another buffer meanwhile";
    if (is_in_callback)
        finding->help = "put the host function in the stream of that work, or make its stream wait "
                        "for an event that is recorded after the work";
    report_finding(finding);
}

void stream_race_report_access(Party work, const Allocation *allocation, uint64_t offset,
                               HostAccess access)
{
    Finding *finding = start(allocation, offset, 1);
    finding->message = finding_text(finding, "%s %s memory that %s may still be %s",
                                    access.is_in_callback ? "a host function" : "the host",
                                    access.writes ? "writes" : "reads", name_of(finding, work),
                                    work.writes ? "writing" : "reading");
    finding_add_host_site(finding, access.writes ? "write" : "read", access.stack);
    finding_add_note(finding, "both touch byte %" PRIu64 " of %s, and the host has not waited",
                     offset, finding->subject.description);
    finish_host_race(finding, work, allocation, access.is_in_callback);
}

void stream_race_report_change(Party work, const Allocation *allocation, uint64_t first,
                               uint64_t end, bool is_in_callback)
{
    Finding *finding = start(allocation, first, end - first);
    finding->message = finding_text(finding, "the host changed memory that %s may still be %s",
                                    name_of(finding, work), work.writes ? "writing" : "reading");
    finding_add_note(finding,
                     "some of bytes %" PRIu64 " to %" PRIu64 " of %s changed after this work was "
                     "submitted and before the host waited for it",
                     first, end - 1, finding->subject.description);
    finish_host_race(finding, work, allocation, is_in_callback);
}
