// Finds the host's accesses to bytes that unsynchronized work touched.
#include "device/watch.h"

#include <unistd.h>

#include "base/map.h"
#include "device/guard.h"
#include "device/step.h"

enum { MOST_SAMPLES = 1024 }; // for one deed

// Bytes that are not protected, and what they held when the work was over.
typedef struct {
    const Touch *touch;
    TouchKind kind;
    uint64_t first, end, hash;
} Sample;

typedef struct {
    const Deed *deed;
    LIST(Sample) samples;
} Watch;

static LIST(Watch) watches;
static bool has_stale_guards; // of deeds that are forgotten

static bool is_watchable(const Touch *touch)
{
    const Allocation *allocation = touch->allocation;
    return allocation->serial == touch->serial && !allocation->is_freed &&
           allocation_is_host_visible(allocation);
}

static uint64_t hash_of(const Touch *touch, uint64_t first, uint64_t end)
{
    return hash_bytes(touch->allocation->bytes + first, end - first, 0);
}

static void take_sample(Watch *watch, Side side, uint64_t first, uint64_t end)
{
    if (first < end && watch->samples.count < MOST_SAMPLES)
        LIST_ADD(&watch->samples,
                 (Sample){side.touch, side.kind, first, end, hash_of(side.touch, first, end)});
}

// Returns where to look for the next run. `watch` is NULL if the samples have been taken before.
static uint64_t cover_run(Watch *watch, Side side, uint64_t first, uint64_t end)
{
    Allocation *allocation = side.touch->allocation;
    uint64_t page = (uint64_t)getpagesize();
    uint64_t inner_first = align_up(first, page);
    uint64_t inner_end = end == allocation->size ? align_up(end, page) : end / page * page;
    if (touch_writes(side.kind) && (side.deed->kind == WORK_LAUNCH || allocation->size <= page)) {
        inner_first = first / page * page;
        inner_end = align_up(end, page);
    }
    if (inner_first >= inner_end || allocation->kind == ALLOCATION_REGISTERED)
        inner_first = inner_end = end;
    else
        guard_pages(allocation, inner_first, inner_end, touch_writes(side.kind));
    if (watch) {
        take_sample(watch, side, first, inner_first);
        take_sample(watch, side, inner_end, end);
    }
    return GREATER(end, inner_end);
}

static void cover(Watch *watch, Side side)
{
    const ByteSet *bytes = side.touch->bytes[side.kind];
    for (uint64_t at = 0; bytes && at < bytes->size;) {
        at = byte_set_find(bytes, at, bytes->size, true);
        if (at < bytes->size)
            at = cover_run(watch, side, at, byte_set_find(bytes, at, bytes->size, false));
    }
}

static void cover_deed(Watch *watch, const Deed *deed)
{
    const Touches *touches = footprint_touches(deed->footprint);
    for (size_t at = 0; at < touches->count; at++)
        if (is_watchable(touches->items[at]))
            for (TouchKind kind = 0; kind < TOUCH_KINDS; kind++)
                cover(watch, (Side){deed, touches->items[at], kind});
}

static bool has_written(const Footprint *footprint, const Sample *sample)
{
    const Touch *touch = footprint_find(footprint, sample->touch->serial);
    for (TouchKind kind = 0; touch && kind < TOUCH_KINDS; kind++)
        if (touch_writes(kind) && touch->bytes[kind] &&
            byte_set_find(touch->bytes[kind], sample->first, sample->end, true) < sample->end)
            return true;
    return false;
}

// A change that later work made is not the host's.
static void discard_overwritten_samples(const Deed *deed)
{
    FOR_EACH_ITEM(watch, &watches)
        for (size_t at = watch->samples.count; at-- > 0;)
            if (has_written(deed->footprint, &watch->samples.items[at]))
                watch->samples.items[at] = watch->samples.items[--watch->samples.count];
}

// By a volatile or system-wide access, through which the host can follow the kernel's progress.
static bool talks_to_host(const Touch *touch)
{
    for (size_t at = 0; at < touch->attributions.count; at++) {
        const Attribution *access = &touch->attributions.items[at];
        if (touch_is_atomic(access->kind) && access->instruction &&
            (ptx_has(access->instruction, PTX_MOD_SYS) ||
             ptx_has(access->instruction, PTX_MOD_VOLATILE)))
            return true;
    }
    return false;
}

void watch_add(const Deed *deed, const Task *task)
{
    bool is_visible = false, talks = false;
    const Touches *touches = footprint_touches(deed->footprint);
    for (size_t at = 0; at < touches->count; at++) {
        if (is_watchable(touches->items[at])) {
            is_visible = true;
            talks = talks || talks_to_host(touches->items[at]);
        }
    }
    if (!is_visible)
        return;
    discard_overwritten_samples(deed);
    if (talks) {
        FOR_EACH_ITEM(watch, &watches)
            watch->samples.count = 0;
        watch_release(&task->clock);
    } else if (!task->is_awaited) {
        LIST_ADD(&watches, (Watch){deed});
        cover_deed(&watches.items[watches.count - 1], deed);
        guard_apply();
    }
}

static void end_watch(Watch *watch)
{
    const Task *running = queue_running();
    bool may_be_changing = running && running->work.kind != WORK_CALLBACK;
    FOR_EACH_ITEM(sample, &watch->samples) {
        if (!may_be_changing && is_watchable(sample->touch) &&
            hash_of(sample->touch, sample->first, sample->end) != sample->hash) {
            Side side = {watch->deed, sample->touch, sample->kind};
            stream_race_report_change(side_party(side, sample->first), sample->touch->allocation,
                                      sample->first, sample->end, queue_in_callback());
            break;
        }
    }
    LIST_FREE(&watch->samples);
    has_stale_guards = true;
}

void watch_release(const WorkClock *clock)
{
    size_t kept = 0;
    FOR_EACH_ITEM(watch, &watches) {
        if (work_clock_covers(clock, watch->deed->stamp))
            end_watch(watch);
        else
            watches.items[kept++] = *watch;
    }
    watches.count = kept;
    if (!has_stale_guards)
        return;
    has_stale_guards = false;
    guard_clear();
    FOR_EACH_ITEM(watch, &watches)
        cover_deed(NULL, watch->deed);
    guard_apply();
}

void watch_forget(const Deed *deed)
{
    for (size_t at = watches.count; at-- > 0;) {
        if (watches.items[at].deed == deed) {
            end_watch(&watches.items[at]);
            LIST_REMOVE(&watches, at);
            return;
        }
    }
}

static bool find_conflict(const Allocation *allocation, uint64_t offset, bool is_write, Side *side)
{
    for (size_t at = watches.count; at-- > 0;) {
        const Deed *deed = watches.items[at].deed;
        const Touch *touch = footprint_find(deed->footprint, allocation->serial);
        for (TouchKind kind = 0; touch && kind < TOUCH_KINDS; kind++) {
            if (touch->bytes[kind] && (is_write || touch_writes(kind)) &&
                byte_set_has_all(touch->bytes[kind], offset, 1)) {
                *side = (Side){deed, touch, kind};
                return true;
            }
        }
    }
    return false;
}

// Once a page is open, comparing is all that is left for its touched bytes.
static void sample_page(Watch *watch, const Allocation *allocation, uint64_t first)
{
    uint64_t end = LESSER(first + (uint64_t)getpagesize(), allocation->size);
    const Touch *touch = footprint_find(watch->deed->footprint, allocation->serial);
    for (TouchKind kind = 0; touch && kind < TOUCH_KINDS; kind++) {
        for (uint64_t at = first; touch->bytes[kind] && at < end;) {
            uint64_t start = byte_set_find(touch->bytes[kind], at, end, true);
            at = byte_set_find(touch->bytes[kind], start, end, false);
            take_sample(watch, (Side){watch->deed, touch, kind}, start, at);
        }
    }
}

bool watch_fault(Allocation *allocation, uint64_t address, bool is_write, ucontext_t *machine)
{
    uint64_t offset = address - allocation->address, page = (uint64_t)getpagesize();
    is_write = is_write || guard_allows_reads(allocation, offset);
    const Task *running = queue_running();
    bool may_be_signalled = running && footprint_polls_host(running->footprint);
    Side side;
    if (may_be_signalled || offset >= allocation->size)
        return guard_open_page(allocation, offset, false);
    if (find_conflict(allocation, offset, is_write, &side)) {
        stream_race_report_access(side_party(side, offset), allocation, offset,
                                  (HostAccess){is_write, queue_in_callback(), host_stack_here()});
        return guard_open_page(allocation, offset, false);
    }
    if (machine && step_once(machine))
        return guard_open_page(allocation, offset, true);
    FOR_EACH_ITEM(watch, &watches)
        sample_page(watch, allocation, offset / page * page);
    return guard_open_page(allocation, offset, false);
}

void watch_finish(void)
{
    while (watches.count)
        watch_forget(watches.items[watches.count - 1].deed);
    watch_release(order_host());
}

void watch_after_fork(void)
{
    watches.count = 0;
    guard_clear();
    guard_apply();
}
