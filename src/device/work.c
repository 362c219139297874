// Carries out each kind of work.
#include "device/work.h"

#include <string.h>
#include <time.h>

#include "device/buffer.h"
#include "device/family.h"
#include "device/transfer.h"

static const CUresult outcome_errors[] = {
    [LAUNCH_FINISHED] = CUDA_SUCCESS,
    [LAUNCH_ILLEGAL_ADDRESS] = CUDA_ERROR_ILLEGAL_ADDRESS,
    [LAUNCH_MISALIGNED_ADDRESS] = CUDA_ERROR_MISALIGNED_ADDRESS,
    [LAUNCH_ILLEGAL_INSTRUCTION] = CUDA_ERROR_ILLEGAL_INSTRUCTION,
    [LAUNCH_ASSERTED] = CUDA_ERROR_ASSERT,
    [LAUNCH_TRAPPED] = CUDA_ERROR_LAUNCH_FAILED,
    [LAUNCH_DEADLOCKED] = CUDA_ERROR_LAUNCH_TIMEOUT,
    [LAUNCH_UNSUPPORTED] = CUDA_ERROR_NOT_SUPPORTED,
    [LAUNCH_OUT_OF_MEMORY] = CUDA_ERROR_OUT_OF_MEMORY,
};

Work work_new(WorkKind kind)
{
    Work work = {.kind = kind, .call = caller()->name};
    if (kind != WORK_MARK && kind != WORK_NOTHING)
        work.stack = caller_stack();
    return work;
}

Work work_duplicate(const Work *work)
{
    Work twin = *work;
    if (work->bytes)
        twin.bytes = memcpy(allocate(work->byte_count), work->bytes, work->byte_count);
    return twin;
}

void moment_release(Moment *moment)
{
    if (moment && --moment->references == 0)
        free(moment);
}

void work_release(Work *work)
{
    if (work->kind == WORK_MARK)
        moment_release(work->moment);
    free(work->bytes);
    *work = (Work){0};
}

static CUresult run_launch(const Work *work, Footprint *footprint)
{
    Launch launch = work->launch;
    launch.arguments = work->bytes;
    launch.launched = work->stack;
    launch.footprint = footprint;
    return outcome_errors[family_run(&launch)];
}

static void run_mark(Moment *moment)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    moment->seconds = (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

// To other streams, an allocation and a free are like writes of every byte.
static void run_lifetime_step(const Work *work, Footprint *footprint)
{
    Allocation *allocation = allocation_near(work->address);
    if (!allocation || allocation->address != work->address || !allocation->owner)
        return;                   // a reset has freed the memory of a graph
    allocation->is_freed = false; // an earlier launch of its graph may have freed it
    if (footprint)
        byte_set_add(footprint_bytes(footprint, allocation, TOUCH_WRITE), 0, allocation->size);
    if (work->kind == WORK_FREE)
        buffer_finish_free(allocation, work->stack);
}

CUresult work_run(const Work *work, Footprint *footprint, CUresult error_so_far)
{
    const Callback *callback = &work->callback;
    if (work->kind == WORK_CALLBACK && callback->with_status)
        callback->with_status((CUstream)callback->stream, error_so_far, callback->argument);
    if (error_so_far != CUDA_SUCCESS)
        return error_so_far;
    switch (work->kind) {
    case WORK_LAUNCH:
        return run_launch(work, footprint);
    case WORK_COPY:
        return transfer_copy(work, footprint);
    case WORK_FILL:
        return transfer_fill(work, footprint);
    case WORK_CALLBACK:
        if (callback->function)
            callback->function(callback->argument);
        break;
    case WORK_MARK:
        run_mark(work->moment);
        break;
    case WORK_ALLOCATE:
    case WORK_FREE:
        run_lifetime_step(work, footprint);
        break;
    case WORK_NOTHING:
        break;
    }
    return CUDA_SUCCESS;
}
