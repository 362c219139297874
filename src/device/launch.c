// The rules for a valid launch.
#include "device/launch.h"

#include <inttypes.h>
#include <string.h>

#include "base/reserve.h"
#include "check/shape.h"
#include "device/capture.h"
#include "device/kernel.h"
#include "device/loss.h"
#include "report/channel.h"
#include "report/selection.h"

void launch_add_attributes(LaunchRequest *request, const CUlaunchAttribute *attributes,
                           size_t count)
{
    for (size_t at = 0; attributes && at < count; at++) {
        const CUlaunchAttributeValue *value = &attributes[at].value;
        if (attributes[at].id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
            request->is_cooperative = value->cooperative;
        if (attributes[at].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            request->cluster = (Dim3){DIM3_VALUES(value->clusterDim)};
        if (attributes[at].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT)
            request->event = (Handle)value->programmaticEvent.event;
        if (attributes[at].id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT)
            request->event = (Handle)value->launchCompletionEvent.event;
    }
}

static bool is_equal(Dim3 one, Dim3 other)
{
    return one.x == other.x && one.y == other.y && one.z == other.z;
}

static CUresult check_kernel_limits(const LaunchRequest *request, const PtxKernel *reach)
{
    const Kernel *kernel = request->kernel;
    Dim3 block = request->block, required = reach->functions[0]->required_threads;
    int most_threads = kernel_attribute(kernel, reach, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    int most_shared =
        kernel_attribute(kernel, reach, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    if (required.x && !is_equal(block, required))
        return mistake(CUDA_ERROR_INVALID_VALUE, "launch it with the block that it was built for",
                       "`%s` needs blocks of " DIM3_FORMAT " threads, but gets " DIM3_FORMAT,
                       kernel->name, DIM3_VALUES(required), DIM3_VALUES(block));
    if (dim3_volume(block) > (uint64_t)most_threads)
        return mistake(CUDA_ERROR_INVALID_VALUE,
                       "use smaller blocks, or raise the kernel's __launch_bounds__",
                       "`%s` allows %d threads a block, but is launched with %" PRIu64,
                       kernel->name, most_threads, dim3_volume(block));
    if (request->dynamic_shared_size > (size_t)most_shared)
        return mistake(CUDA_ERROR_INVALID_VALUE,
                       "beyond 48 KiB in all, a kernel must ask first, on each device: "
                       "cudaFuncSetAttribute(kernel, "
                       "cudaFuncAttributeMaxDynamicSharedMemorySize, bytes)",
                       "`%s` is launched with %zu bytes of dynamic shared memory, but may have %d",
                       kernel->name, request->dynamic_shared_size, most_shared);
    return CUDA_SUCCESS;
}

static CUresult choose_cluster(Dim3 *cluster, const LaunchRequest *request, const PtxKernel *reach)
{
    const Kernel *kernel = request->kernel;
    Dim3 required = {
        (uint32_t)kernel_attribute(kernel, reach, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH),
        (uint32_t)kernel_attribute(kernel, reach, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT),
        (uint32_t)kernel_attribute(kernel, reach, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH)};
    Dim3 size = request->cluster.x ? request->cluster : required, grid = request->grid;
    *cluster = size = (Dim3){GREATER(size.x, 1), GREATER(size.y, 1), GREATER(size.z, 1)};
    uint32_t most = kernel_largest_cluster(kernel, reach);
    if (exceeds(size, (Dim3){most, most, most}) || dim3_volume(size) > most ||
        (dim3_volume(required) && !is_equal(size, required)) || grid.x % size.x ||
        grid.y % size.y || grid.z % size.z)
        return mistake(CUDA_ERROR_INVALID_CLUSTER_SIZE,
                       "a cluster needs sm_90, has at most 8 blocks, matches the kernel's "
                       "__cluster_dims__, and divides the grid in every dimension",
                       "`%s` cannot be launched with clusters of " DIM3_FORMAT
                       " in a grid of " DIM3_FORMAT " blocks",
                       kernel->name, DIM3_VALUES(size), DIM3_VALUES(grid));
    return CUDA_SUCCESS;
}

static CUresult unpack_extra(uint8_t *bytes, const PtxFunction *function, void **extra)
{
    const void *buffer = NULL;
    const size_t *size = NULL;
    for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE)
            size = extra[1];
        else
            break;
    }
    const PtxVariable *last = function->parameters[function->parameter_count - 1];
    size_t needed = last->offset + last->size, given = buffer && size ? *size : 0;
    if (!buffer || given < needed)
        return mistake(CUDA_ERROR_INVALID_VALUE,
                       "pass every argument, with the type and alignment that the kernel declares",
                       "`%s` takes %zu bytes of arguments, but is launched with %zu",
                       function->name, needed, given);
    memcpy(bytes, buffer, needed);
    return CUDA_SUCCESS;
}

// Clients may pass more entries than the kernel has parameters. Those are never read.
static CUresult pack_arguments(uint8_t *bytes, const PtxFunction *function,
                               const LaunchRequest *request)
{
    if (function->parameter_count && request->extra && request->arguments)
        return mistake(CUDA_ERROR_INVALID_VALUE, "pass a null pointer for one of the two",
                       "`%s` gets its arguments both as an array and in `extra`", function->name);
    if (function->parameter_count && request->extra)
        return unpack_extra(bytes, function, request->extra);
    for (uint32_t at = 0; at < function->parameter_count; at++) {
        const void *value = request->arguments ? request->arguments[at] : NULL;
        const Allocation *memory = value ? allocation_near((uint64_t)value) : NULL;
        if (!value || (memory && !allocation_is_host_visible(memory)))
            return mistake(CUDA_ERROR_INVALID_VALUE,
                           "the array of arguments holds the address of each value: for a device "
                           "pointer `p` that is `&p`",
                           "the entry for argument %u of `%s` is %s", at + 1, function->name,
                           value ? "a device pointer" : "missing");
        memcpy(bytes + function->parameters[at]->offset, value, function->parameters[at]->size);
    }
    return CUDA_SUCCESS;
}

// Whatever the program did next would use results that were never computed, and give false
// findings.
static void give_up(const Kernel *kernel, CUresult error)
{
    report_unchecked_launch(kernel->name);
    Context *context = context_current();
    queue_drain();
    if (context->sticky_error == CUDA_SUCCESS)
        context->sticky_error = error;
}

static CUresult configure(Launch *launch, const LaunchRequest *request)
{
    const PtxKernel *reach;
    TRY(shape_check(request->kernel->name, request->grid, request->block));
    CUresult error = kernel_reach(request->kernel, &reach);
    if (error == CUDA_ERROR_NO_BINARY_FOR_GPU || error == CUDA_ERROR_NOT_SUPPORTED)
        give_up(request->kernel, error);
    TRY(error);
    TRY(check_kernel_limits(request, reach));
    TRY(choose_cluster(&launch->cluster, request, reach));
    launch->kernel = reach->functions[0];
    launch->grid = request->grid;
    launch->block = request->block;
    launch->dynamic_shared_size = (uint32_t)request->dynamic_shared_size;
    launch->is_cooperative = request->is_cooperative;
    launch->heap = &context_current()->heap;
    launch->heap_limit = context_current()->limits[CU_LIMIT_MALLOC_HEAP_SIZE];
    launch->multiprocessors = LIMIT(MULTIPROCESSOR_COUNT);
    uint64_t shared_size = reach->static_shared_size + request->dynamic_shared_size;
    launch->resident_blocks =
        launch->multiprocessors * model_resident_blocks(dim3_volume(launch->block), shared_size);
    if (launch->is_cooperative && dim3_volume(launch->grid) > launch->resident_blocks)
        return mistake(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
                       "size the grid with cudaOccupancyMaxActiveBlocksPerMultiprocessor times the "
                       "number of multiprocessors, and loop over the rest",
                       "`%s` is launched cooperatively with %" PRIu64
                       " blocks, but the device holds %u at once",
                       request->kernel->name, dim3_volume(launch->grid), launch->resident_blocks);
    return CUDA_SUCCESS;
}

CUresult launch_prepare(Work *work, const LaunchRequest *request)
{
    *work = work_new(WORK_LAUNCH);
    work->kernel = request->kernel->handle;
    if (reserve_is_short())
        return no_memory_to("check a launch of `%s`", request->kernel->name);
    TRY(configure(&work->launch, request));
    work->byte_count = GREATER(work->launch.kernel->parameter_size, 1);
    work->bytes = allocate(work->byte_count);
    CUresult error = pack_arguments(work->bytes, work->launch.kernel, request);
    if (error != CUDA_SUCCESS)
        work_release(work);
    return error;
}

bool launch_is_loaded(const Work *work)
{
    const Kernel *kernel = handle_object(HANDLE_KERNEL, work->kernel);
    for (int device = 0; kernel && device < MOST_DEVICES; device++)
        if (kernel->functions[device] == work->launch.kernel)
            return true;
    return false;
}

void launch_count(Work *work)
{
    work->launch.is_unselected = !launch_is_selected(work->launch.kernel->name);
}

CUresult launch_submit(const LaunchRequest *request, Stream *stream)
{
    if (stream->context->device != context_current()->device)
        return mistake(CUDA_ERROR_INVALID_HANDLE,
                       "make the stream's device current, with cudaSetDevice, before the launch",
                       "`%s` is launched on device %d in a stream of device %d",
                       request->kernel->name, context_current()->device, stream->context->device);
    if (request->event)
        return unsupported_with("an event among the launch's attributes");
    Work work;
    CUresult error = launch_prepare(&work, request);
    if (error == CUDA_ERROR_OUT_OF_MEMORY)
        loss_note_launch(request->kernel->name);
    if (error != CUDA_SUCCESS && stream->capture)
        stream->capture->is_invalidated = true;
    TRY(error);
    if (!stream->capture)
        launch_count(&work);
    return stream_submit(stream, work);
}
