// The wording of stream-race findings.
#include "device/explain_race.h"

#include <inttypes.h>

#include "check/describe.h"
#include "report/channel.h"

static const char *const stream_names[] = {
    [STREAM_LEGACY] = "the default stream",
    [STREAM_BLOCKING] = "a stream of its own",
    [STREAM_NON_BLOCKING] = "a non-blocking stream",
    [STREAM_GRAPH_BRANCH] = "a graph",
};

static const char *verb_of(Side side)
{
    if (side.deed->kind == WORK_ALLOCATE || side.deed->kind == WORK_FREE)
        return side.deed->kind == WORK_FREE ? "frees" : "allocates";
    return touch_writes(side.kind) ? "writes" : "reads";
}

static const char *name_of(Finding *finding, const Deed *deed)
{
    return deed->kernel ? finding_text(finding, "kernel `%s`", deed->kernel->name) : deed->call;
}

// The access in the kernel if it is known, and the call that submitted the work.
static void add_side(Finding *finding, Side side, uint64_t offset)
{
    const Deed *deed = side.deed;
    const char *role = touch_writes(side.kind) ? "write" : "read";
    const char *note = finding_text(finding, "%s %s it, in %s", name_of(finding, deed),
                                    verb_of(side), stream_names[deed->stream_kind]);
    const PtxInstruction *instruction = touch_instruction(side.touch, side.kind, offset);
    if (instruction)
        describe_instruction(finding, role, instruction)->note = note;
    Site *call = finding_add_host_site(finding, instruction ? "launched" : role, deed->stack);
    if (call && instruction)
        call->incidental = true;
    else if (call)
        call->note = note;
    if (deed->kernel && !finding->kernel)
        finding->kernel = finding_text(finding, "%s", deed->kernel->name);
}

static Finding *start(Side side, uint64_t offset, uint64_t length)
{
    const Allocation *allocation = side.touch->allocation;
    Finding *finding = finding_new(FINDING_STREAM_RACE);
    finding->subject = (Subject){describe_allocation(finding, allocation), allocation->size,
                                 (int64_t)offset, length};
    return finding;
}

static bool is_pair(Side later, Side earlier, StreamKind one, StreamKind other)
{
    StreamKind first = earlier.deed->stream_kind, second = later.deed->stream_kind;
    return (first == one && second == other) || (first == other && second == one);
}

void explain_stream_race(Side later, Side earlier, uint64_t offset)
{
    Finding *finding = start(later, offset, 1);
    bool is_in_graph = is_pair(later, earlier, STREAM_GRAPH_BRANCH, STREAM_GRAPH_BRANCH);
    finding->message =
        finding_text(finding, "%s %s memory that %s %s in another %s", name_of(finding, later.deed),
                     verb_of(later), name_of(finding, earlier.deed), verb_of(earlier),
                     is_in_graph ? "branch" : "stream");
    add_side(finding, later, offset);
    add_side(finding, earlier, offset);
    describe_history(finding, later.touch->allocation);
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

static void finish_host_race(Finding *finding, Side work, uint64_t offset)
{
    add_side(finding, work, offset);
    describe_history(finding, work.touch->allocation);
    finding_add_note(finding, "%s is asynchronous: the call returns before the work is done",
                     work.deed->kernel ? "a launch" : work.deed->call);
    finding->help = "wait for the work first, with cudaStreamSynchronize, cudaEventSynchronize or "
                    "cudaDeviceSynchronize, or let the host use another buffer meanwhile";
    if (queue_in_callback())
        finding->help = "put the host function in the stream of that work, or make its stream wait "
                        "for an event that is recorded after the work";
    report_finding(finding);
}

void explain_host_race(Side work, uint64_t offset, bool is_write, const HostStack *stack)
{
    Finding *finding = start(work, offset, 1);
    finding->message = finding_text(finding, "%s %s memory that %s may still be %s",
                                    queue_in_callback() ? "a host function" : "the host",
                                    is_write ? "writes" : "reads", name_of(finding, work.deed),
                                    touch_writes(work.kind) ? "writing" : "reading");
    finding_add_host_site(finding, is_write ? "write" : "read", stack);
    finding_add_note(finding, "both touch byte %" PRIu64 " of %s, and the host has not waited",
                     offset, finding->subject.description);
    finish_host_race(finding, work, offset);
}

void explain_host_change(Side work, uint64_t first, uint64_t end)
{
    Finding *finding = start(work, first, end - first);
    finding->message =
        finding_text(finding, "the host changed memory that %s may still be %s",
                     name_of(finding, work.deed), touch_writes(work.kind) ? "writing" : "reading");
    finding_add_note(finding,
                     "some of bytes %" PRIu64 " to %" PRIu64 " of %s changed after this work was "
                     "submitted and before the host waited for it",
                     first, end - 1, finding->subject.description);
    finish_host_race(finding, work, first);
}
