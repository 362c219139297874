// Compares the footprint of each finished task with those of earlier, unordered ones.
#include "device/history.h"

#include <string.h>

#include "base/map.h"
#include "device/watch.h"
#include "report/channel.h"

enum { LONGEST_TIMELINE = 1024, REPEAT_DISTANCE = 16 };

typedef struct {
    LIST(Deed *) deeds; // oldest first
    uint64_t forgotten; // the last that was dropped for lack of room
} Timeline;

static LIST(Timeline) timelines;
static size_t deed_count;

static bool can_order_memory(const PtxInstruction *instruction)
{
    return instruction->opcode == PTX_MEMBAR || instruction->opcode == PTX_FENCE ||
           ptx_acquires_or_releases(instruction);
}

static bool has_fences(const Deed *deed)
{
    PtxError error;
    const PtxKernel *kernel = deed->kernel ? ptx_kernel(deed->kernel, &error) : NULL;
    for (uint32_t function = 0; kernel && function < kernel->function_count; function++)
        for (uint32_t at = 0; at < kernel->functions[function]->instruction_count; at++)
            if (can_order_memory(&kernel->functions[function]->instructions[at]))
                return true;
    return false;
}

typedef struct {
    Side earlier, later;
    uint64_t offset;
} Overlap;

// Looks for a byte that both touch and one writes, by atomic accesses alone or otherwise.
static bool find_in_allocation(Overlap *overlap, bool both_atomic)
{
    const Touch *earlier = overlap->earlier.touch, *later = overlap->later.touch;
    for (TouchKind before = 0; before < TOUCH_KINDS; before++) {
        for (TouchKind after = 0; earlier->bytes[before] && after < TOUCH_KINDS; after++) {
            if (earlier->bounds[before].first >= later->bounds[after].end ||
                later->bounds[after].first >= earlier->bounds[before].end ||
                !(touch_writes(before) || touch_writes(after)) ||
                (touch_is_atomic(before) && touch_is_atomic(after)) != both_atomic)
                continue;
            overlap->earlier.kind = before;
            overlap->later.kind = after;
            overlap->offset = byte_set_first_common(earlier->bytes[before], later->bytes[after]);
            if (overlap->offset < later->bytes[after]->size)
                return true;
        }
    }
    return false;
}

static bool find_overlap(const Deed *earlier, const Deed *later, bool both_atomic, Overlap *overlap)
{
    const Touches *touches = footprint_touches(later->footprint);
    for (size_t at = 0; at < touches->count; at++) {
        const Touch *touch = touches->items[at];
        *overlap =
            (Overlap){{earlier, footprint_find(earlier->footprint, touch->serial)}, {later, touch}};
        if (overlap->earlier.touch && find_in_allocation(overlap, both_atomic))
            return true;
    }
    return false;
}

// Kernels that share an atomic variable and have fences may order their accesses themselves, with
// a lock or a flag. Footprints cannot tell, so they get the benefit of the doubt.
static bool may_synchronize(const Deed *earlier, const Deed *later)
{
    Overlap flag;
    return find_overlap(earlier, later, true, &flag) && has_fences(earlier) && has_fences(later);
}

Party side_party(Side side, uint64_t offset)
{
    const Deed *deed = side.deed;
    return (Party){.call = deed->call,
                   .stack = deed->stack,
                   .stream_kind = deed->stream_kind,
                   .kernel = deed->kernel,
                   .instruction = touch_instruction(side.touch, side.kind, offset),
                   .writes = touch_writes(side.kind),
                   .verb = deed->kind == WORK_FREE       ? "frees"
                           : deed->kind == WORK_ALLOCATE ? "allocates"
                                                         : NULL};
}

static void compare(const Timeline *timeline, const Deed *later, const WorkClock *clock)
{
    for (size_t at = timeline->deeds.count; at-- > 0;) {
        const Deed *earlier = timeline->deeds.items[at];
        if (work_clock_covers(clock, earlier->stamp))
            return;
        Overlap race;
        if (find_overlap(earlier, later, false, &race) && !may_synchronize(earlier, later)) {
            stream_race_report(side_party(race.later, race.offset),
                               side_party(race.earlier, race.offset), race.later.touch->allocation,
                               race.offset);
            return;
        }
    }
    Stamp forgotten = {(uint32_t)(timeline - timelines.items), timeline->forgotten};
    if (forgotten.serial && !work_clock_covers(clock, forgotten))
        report_notice("races between streams are looked for among each stream's last %d "
                      "different pieces of unsynchronized work; this program has more",
                      LONGEST_TIMELINE);
}

static void drop(Timeline *timeline, size_t first, size_t count)
{
    if (!count)
        return;
    Deed **deeds = timeline->deeds.items + first;
    for (size_t at = 0; at < count; at++) {
        watch_forget(deeds[at]);
        footprint_free(deeds[at]->footprint);
        free(deeds[at]);
    }
    timeline->deeds.count -= count;
    deed_count -= count;
    memmove(deeds, deeds + count, (timeline->deeds.count - first) * sizeof(void *));
}

// What races with the earlier run of a repeated piece of work races with the later one too.
static void make_room(Timeline *timeline, const Deed *deed)
{
    size_t count = timeline->deeds.count;
    for (size_t at = count; at-- > count - LESSER(count, REPEAT_DISTANCE);) {
        if (timeline->deeds.items[at]->signature == deed->signature) {
            drop(timeline, at, 1);
            return;
        }
    }
    if (count == LONGEST_TIMELINE) {
        timeline->forgotten = timeline->deeds.items[0]->stamp.serial;
        drop(timeline, 0, 1);
    }
}

// The call site and the bounds of what was touched, not the arguments: data can steer a kernel
// elsewhere.
static uint64_t signature_of(const Task *task)
{
    uint64_t signature = scramble((uint64_t)task->work.stack);
    const Touches *touches = footprint_touches(task->footprint);
    for (size_t at = 0; at < touches->count; at++) {
        const Touch *touch = touches->items[at];
        signature += hash_bytes(touch->bounds, sizeof touch->bounds, touch->serial);
    }
    return signature;
}

void history_add(Task *task)
{
    if (!footprint_touches(task->footprint)->count) {
        footprint_free(task->footprint);
        return;
    }
    footprint_settle(task->footprint);
    const Work *work = &task->work;
    Deed *deed = NEW(Deed);
    *deed = (Deed){.stamp = task->stamp,
                   .kind = work->kind,
                   .stream_kind = task->stream_kind,
                   .call = work->call,
                   .stack = work->stack,
                   .kernel = work->kind == WORK_LAUNCH ? work->launch.kernel : NULL,
                   .signature = signature_of(task),
                   .footprint = task->footprint};
    FOR_EACH_ITEM(timeline, &timelines)
        compare(timeline, deed, &task->clock);
    watch_add(deed, task);
    while (timelines.count <= deed->stamp.timeline)
        LIST_ADD(&timelines, (Timeline){0});
    Timeline *own = &timelines.items[deed->stamp.timeline];
    make_room(own, deed);
    LIST_ADD(&own->deeds, deed);
    deed_count++;
}

void history_prune(const WorkClock *clock)
{
    FOR_EACH_ITEM(timeline, &timelines) {
        size_t known = 0;
        while (known < timeline->deeds.count &&
               work_clock_covers(clock, timeline->deeds.items[known]->stamp))
            known++;
        drop(timeline, 0, known);
    }
}

void history_forget_module(const PtxModule *module)
{
    FOR_EACH_ITEM(timeline, &timelines) {
        for (size_t at = timeline->deeds.count; at-- > 0;) {
            const PtxFunction *kernel = timeline->deeds.items[at]->kernel;
            if (kernel && kernel->module == module)
                drop(timeline, at, 1);
        }
    }
}

bool history_is_empty(void)
{
    return !deed_count;
}
