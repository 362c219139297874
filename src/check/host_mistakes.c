// The wording of findings about copies, frees, leaks and the host's use of device pointers.
#include "check/host_mistakes.h"

#include <inttypes.h>

#include "check/caller.h"
#include "check/describe.h"
#include "report/channel.h"

static const char *const free_helps[] = {
    [ALLOCATION_DEVICE] = "free device memory with cudaFree (cuMemFree)",
    [ALLOCATION_MANAGED] = "free managed memory with cudaFree (cuMemFree)",
    [ALLOCATION_PINNED] = "free pinned memory with cudaFreeHost (cuMemFreeHost)",
    [ALLOCATION_REGISTERED] =
        "call cudaHostUnregister, then free the memory in the way that it was allocated",
    [ALLOCATION_VARIABLE] = "a variable lasts as long as its module: do not free it",
    [ALLOCATION_CONSTANT] = "a variable lasts as long as its module: do not free it",
    [ALLOCATION_HEAP] =
        "what malloc or new gave to a kernel is freed by free or delete in a kernel",
};

static const HostStack *pending_free(const Allocation *allocation)
{
    return allocation->is_freed ? NULL : allocation->released;
}

static bool is_freed(const Allocation *allocation)
{
    return allocation->is_freed || pending_free(allocation);
}

// Starts a finding about `length` bytes at `address`, and returns it with its subject described.
static Finding *start(FindingKind kind, const char *role, const HostStack *stack,
                      const Allocation *allocation, uint64_t address, uint64_t length)
{
    Finding *finding = finding_new(kind);
    finding_add_host_site(finding, role, stack);
    if (!allocation)
        return finding;
    finding->subject = (Subject){describe_allocation(finding, allocation), allocation->size,
                                 (int64_t)(address - allocation->address), length};
    Site *freed = finding_add_host_site(finding, "freed", pending_free(allocation));
    if (freed)
        freed->incidental = true;
    describe_history(finding, allocation);
    return finding;
}

static const char *where_on_host(uint64_t address)
{
    const char *place = describe_host_address(address);
    return place ? place : "no memory at all";
}

void explain_invalid_free(const Allocation *allocation, uint64_t address)
{
    Finding *finding = start(FINDING_INVALID_FREE, "freed", caller_stack(), allocation, address, 0);
    const char *call = caller()->name, *object = finding->subject.description;
    if (!allocation) {
        finding->message =
            finding_text(finding, "%s of a pointer that CUDA did not allocate", call);
        finding_add_note(finding, "the address %#" PRIx64 " is in %s", address,
                         where_on_host(address));
        finding->help = "pass the very pointer that the allocation returned, not its address or a "
                        "host copy of the data; memory from malloc or new goes to free or delete";
    } else if (address != allocation->address) {
        int64_t offset = finding->subject.offset;
        finding->message =
            finding_text(finding, "%s of a pointer %" PRIu64 " bytes %s the start of %s", call,
                         offset < 0 ? -(uint64_t)offset : (uint64_t)offset,
                         offset < 0 ? "before" : "after", object);
        finding->help = "keep the pointer that the allocation returned, and free that one";
    } else if (is_freed(allocation)) {
        finding->message = finding_text(finding, "%s of %s that is already freed", call, object);
        finding->help = "give the memory one owner that frees it once, or set the pointer to null "
                        "after freeing it";
    } else {
        finding->message = finding_text(finding, "%s cannot free %s", call, object);
        AllocationKind kind = allocation->is_variable ? ALLOCATION_VARIABLE : allocation->kind;
        finding->help = allocation->has_shared_pages ? "call cuMemUnmap, then cuMemAddressFree"
                                                     : free_helps[kind];
    }
    report_finding(finding);
}

static void word_overrun(Finding *finding, const char *verb)
{
    Subject subject = finding->subject;
    const char *call = caller()->name;
    finding->help =
        "sizes are in bytes and pointer arithmetic is in elements; make the offset plus "
        "the size fit in the allocation, or allocate more";
    if (subject.offset < 0 || (uint64_t)subject.offset >= subject.size) {
        bool is_before = subject.offset < 0;
        finding->message = finding_text(
            finding, "%s %s %" PRIu64 " bytes, starting %" PRIu64 " bytes %s %s", call, verb,
            subject.length,
            is_before ? -(uint64_t)subject.offset : (uint64_t)subject.offset - subject.size,
            is_before ? "before" : "past the end of", subject.description);
        return;
    }
    uint64_t room = subject.size - (uint64_t)subject.offset;
    finding->message = finding_text(finding, "%s %s %" PRIu64 " bytes past the end of %s", call,
                                    verb, subject.length - room, subject.description);
    finding_add_note(
        finding, "it covers %" PRIu64 " bytes from offset %" PRId64 ", where %" PRIu64 " are left",
        subject.length, subject.offset, room);
}

void explain_bad_range(const Allocation *allocation, uint64_t address, uint64_t length,
                       bool is_written)
{
    const char *verb = is_written ? "writes" : "reads";
    FindingKind kind = !allocation            ? FINDING_WILD_POINTER
                       : is_freed(allocation) ? FINDING_USE_AFTER_FREE
                                              : FINDING_OUT_OF_BOUNDS;
    Finding *finding =
        start(kind, is_written ? "write" : "read", caller_stack(), allocation, address, length);
    if (kind == FINDING_WILD_POINTER) {
        finding->message = finding_text(finding, "%s %s at %#" PRIx64 ", which is in no allocation",
                                        caller()->name, verb, address);
        finding->help = "only global and constant memory can be copied or set by the host; check "
                        "how the pointer was computed";
    } else if (kind == FINDING_USE_AFTER_FREE) {
        finding->message = finding_text(finding, "%s %s %s that has been freed", caller()->name,
                                        verb, finding->subject.description);
        finding->help = "free the memory after its last use, or use the pointer that replaced it";
    } else {
        word_overrun(finding, verb);
    }
    report_finding(finding);
}

void explain_wrong_side(const Allocation *allocation, uint64_t address, const char *side)
{
    Finding *finding = start(FINDING_API_ERROR, "called", caller_stack(), allocation, address, 0);
    finding->message =
        finding_text(finding, "%s expects its %s on the %s, but the pointer is to %s",
                     caller()->name, side, allocation ? "host" : "device",
                     allocation ? finding->subject.description : where_on_host(address));
    if (allocation)
        finding_add_note(finding, "the result of a copy whose direction is wrong is undefined");
    finding->help =
        "the destination comes first, then the source, and a copy's direction must "
        "match them (cudaMemcpyDefault finds it out); for a __device__ variable use the "
        "calls that take a symbol";
    report_finding(finding);
}

void explain_undefined_copy(const char *call, const HostStack *stack, const Allocation *allocation,
                            uint64_t offset, uint64_t length, uint64_t total)
{
    Finding *finding = start(FINDING_UNINITIALIZED, "read", stack, allocation,
                             allocation->address + offset, length);
    finding->message = finding_text(
        finding, "%s copies %" PRIu64 " bytes to the host that were never written", call, total);
    finding_add_note(finding, "%s bytes %" PRIu64 " to %" PRIu64 " of %s",
                     length < total ? "among them are" : "they are", offset, offset + length - 1,
                     finding->subject.description);
    finding->help =
        offset && offset + length == allocation->size
            ? "the end was left out: round the number of blocks up, as in (n + threads - 1) / "
              "threads, and give sizes in bytes; or copy only the part that was written"
            : "write every element before the copy, or clear the memory with cudaMemset, or copy "
              "only the part that was written";
    report_finding(finding);
}

void explain_host_access(const Allocation *allocation, uint64_t address, bool is_write,
                         const HostStack *stack)
{
    const char *verb = is_write ? "writes" : "reads";
    FindingKind kind = FINDING_DEVICE_POINTER_ON_HOST;
    if (allocation && allocation_is_host_visible(allocation))
        kind = allocation->is_freed ? FINDING_USE_AFTER_FREE : FINDING_OUT_OF_BOUNDS;
    Finding *finding = start(kind, is_write ? "write" : "read", stack, allocation, address, 1);
    const char *object = finding->subject.description;
    if (kind == FINDING_USE_AFTER_FREE) {
        finding->message =
            finding_text(finding, "host code %s %s that has been freed", verb, object);
        finding->help = "free the memory after its last use";
    } else if (kind == FINDING_OUT_OF_BOUNDS) {
        finding->message = finding_text(finding, "host code %s outside %s, at offset %" PRId64,
                                        verb, object, finding->subject.offset);
        finding->help = "check the index against the allocation's size, which is in bytes";
    } else {
        finding->message = finding_text(finding, "host code %s device memory", verb);
        if (allocation)
            finding_add_note(finding, "the address is at offset %" PRId64 " of %s",
                             finding->subject.offset, object);
        finding_add_note(finding, "the host cannot reach device memory through a pointer");
        finding->help = "copy the data with cudaMemcpy, or allocate it with cudaMallocManaged so "
                        "that both sides can use the pointer";
    }
    report_finding(finding);
}

void explain_late_transfer(const char *call, const HostStack *stack, const Allocation *freed,
                           bool is_written)
{
    Finding *finding = start(FINDING_USE_AFTER_FREE, is_written ? "write" : "read", stack, freed,
                             freed->address, freed->size);
    finding->message = finding_text(finding, "%s %s %s that has been freed", call,
                                    is_written ? "writes" : "reads", finding->subject.description);
    finding->help = "free the memory after its last use; in a graph, make the free depend on it";
    report_finding(finding);
}

void explain_leak(const Allocation *allocation)
{
    Finding *finding = finding_new(FINDING_LEAK);
    finding_add_host_site(finding, "allocated", allocation->allocated.host);
    finding->subject =
        (Subject){describe_allocation(finding, allocation), allocation->size, 0, allocation->size};
    finding->message = finding_text(finding, "%s is never freed", finding->subject.description);
    finding->help =
        finding_text(finding, "%s on every path, early returns included",
                     allocation->is_array ? "free an array with cudaFreeArray (cuArrayDestroy)"
                                          : free_helps[allocation->kind]);
    report_finding(finding);
}
