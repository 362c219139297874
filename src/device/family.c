// A child and all its descendants end before the next child starts, as in one stream.
#include "device/family.h"

#include "base/reserve.h"
#include "check/host_mistakes.h"
#include "cpu/children.h"
#include "device/loss.h"
#include "device/record.h"
#include "device/transfer.h"

// The next to run is the last of `pending`. False if there is no memory for them.
static bool adopt_children(Children *pending)
{
    Children children = cpu_take_children();
    bool has_room = !children.count || reserve_has_room(children.count * sizeof(Child));
    for (int tails = 1; has_room && tails >= 0; tails--)
        for (size_t at = children.count; at-- > 0;)
            if (children.items[at].is_tail == tails)
                LIST_ADD(pending, children.items[at]);
    for (size_t at = 0; !has_room && at < children.count; at++)
        free(children.items[at].arguments);
    LIST_FREE(&children);
    return has_room;
}

static LaunchOutcome run_kernel(const Launch *root, const Child *child)
{
    Launch launch = *root;
    launch.kernel = child->kernel;
    launch.grid = child->grid;
    launch.block = child->block;
    launch.cluster = (Dim3){1, 1, 1};
    launch.dynamic_shared_size =
        LESSER(child->dynamic_shared_size, LIMIT(MAX_SHARED_MEMORY_PER_BLOCK));
    launch.arguments = child->arguments;
    launch.is_cooperative = false;
    launch.is_child = true;
    launch.resident_blocks =
        launch.multiprocessors *
        model_resident_blocks(dim3_volume(launch.block), launch.dynamic_shared_size);
    return run_and_record(&launch);
}

static bool check_range(const Work *work, uint64_t address, uint64_t size, bool is_written)
{
    const Allocation *allocation = allocation_near(address);
    if (allocation && !allocation->is_freed && allocation_contains_range(allocation, address, size))
        return true;
    Caller outer = *caller();
    *caller() = (Caller){.name = work->call, .stack = work->stack};
    explain_bad_range(allocation, address, size, is_written);
    *caller() = outer;
    return false;
}

static LaunchOutcome run_transfer(const Launch *root, const Child *child)
{
    Place to = {child->to};
    Extent extent = {child->size, 1, 1};
    Work work = {.call = child->from ? "a kernel's cudaMemcpyAsync" : "a kernel's cudaMemsetAsync",
                 .stack = root->launched};
    if (!child->size)
        return LAUNCH_FINISHED;
    if (!check_range(&work, child->to, child->size, true) ||
        (child->from && !check_range(&work, child->from, child->size, false)))
        return LAUNCH_ILLEGAL_ADDRESS;
    if (child->from)
        work.copy = (Copy){to, {child->from}, extent};
    else
        work.fill = (Fill){to, extent, child->value, 1};
    CUresult error = (child->from ? transfer_copy : transfer_fill)(&work, root->footprint);
    return error == CUDA_SUCCESS ? LAUNCH_FINISHED : LAUNCH_OUT_OF_MEMORY;
}

LaunchOutcome family_run(Launch *launch)
{
    LaunchOutcome outcome = run_and_record(launch);
    Children pending = {0};
    for (;;) {
        if (!adopt_children(&pending) && outcome == LAUNCH_FINISHED) {
            no_memory_to("check the launches that `%s` makes", launch->kernel->name);
            loss_note_launch(launch->kernel->name);
            outcome = LAUNCH_OUT_OF_MEMORY;
        }
        if (!pending.count)
            break;
        Child child = pending.items[--pending.count];
        if (outcome == LAUNCH_FINISHED)
            outcome = child.kernel ? run_kernel(launch, &child) : run_transfer(launch, &child);
        free(child.arguments);
    }
    LIST_FREE(&pending);
    return outcome;
}
