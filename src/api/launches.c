// Calls that launch kernels.
#include "api/call.h"
#include "device/launch.h"

// What <<< >>> was given. Launches nest when an argument's computation launches too.
typedef struct {
    Dim3 grid, block;
    size_t shared_size;
    Handle stream;
} Configuration;

static _Thread_local Configuration configurations[32];
static _Thread_local unsigned configuration_count;

static CUresult push_configuration(Dim3 grid, Dim3 block, size_t shared_size, Handle stream)
{
    if (configuration_count == COUNT_OF(configurations))
        return unsupported_with("launches nested this deeply in each other's arguments");
    configurations[configuration_count++] = (Configuration){grid, block, shared_size, stream};
    return CUDA_SUCCESS;
}

static CUresult pop_configuration(Dim3 *grid, Dim3 *block, size_t *shared_size, Handle *stream)
{
    if (!configuration_count)
        return mistake((CUresult)RUNTIME_MISSING_CONFIGURATION,
                       "launch it with <<<grid, block>>> or cudaLaunchKernel",
                       "a kernel is called like an ordinary function");
    Configuration top = configurations[--configuration_count];
    *grid = top.grid;
    *block = top.block;
    *shared_size = top.shared_size;
    *stream = top.stream;
    return CUDA_SUCCESS;
}

// The driver launches a library's kernel, which has no context, in that of the stream.
static CUresult submit(const LaunchRequest *request, Handle handle)
{
    Stream *stream;
    TRY(stream_resolve(handle, &stream));
    const Module *module = request->kernel->module;
    bool follows_stream = !caller()->runtime && !module->owner && !module->is_built_in;
    if (follows_stream)
        TRY(context_push(stream->context));
    CUresult error = context_require();
    if (error == CUDA_SUCCESS)
        error = launch_submit(request, stream);
    if (follows_stream)
        context_pop();
    return error;
}

static CUresult launch(Kernel *kernel, Dim3 grid, Dim3 block, void **arguments, size_t shared_size,
                       Handle stream)
{
    return submit(&(LaunchRequest){kernel, grid, block, shared_size, arguments}, stream);
}

static CUresult launch_cooperative(Kernel *kernel, Dim3 grid, Dim3 block, void **arguments,
                                   size_t shared_size, Handle stream)
{
    LaunchRequest request = {kernel, grid, block, shared_size, arguments, .is_cooperative = true};
    return submit(&request, stream);
}

static CUresult launch_configured(const cudaLaunchConfig_t *given, Kernel *kernel, void **arguments)
{
    LaunchRequest request = {kernel,
                             {given->gridDim.x, given->gridDim.y, given->gridDim.z},
                             {given->blockDim.x, given->blockDim.y, given->blockDim.z},
                             given->dynamicSmemBytes,
                             arguments};
    _Static_assert(sizeof *given->attrs == sizeof(CUlaunchAttribute), "they are laid out alike");
    launch_add_attributes(&request, (const CUlaunchAttribute *)given->attrs, given->numAttrs);
    return submit(&request, (Handle)given->stream);
}

static CUresult launch_driver_configured(const CUlaunchConfig *given, Kernel *kernel,
                                         void **arguments, void **extra)
{
    LaunchRequest request = {kernel,
                             {given->gridDimX, given->gridDimY, given->gridDimZ},
                             {given->blockDimX, given->blockDimY, given->blockDimZ},
                             given->sharedMemBytes,
                             arguments,
                             extra};
    launch_add_attributes(&request, given->attrs, given->numAttrs);
    return submit(&request, (Handle)given->hStream);
}

static CUresult launch_driver(Kernel *kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                              unsigned block_x, unsigned block_y, unsigned block_z,
                              unsigned shared_size, Handle stream, void **arguments, void **extra)
{
    Dim3 grid = {grid_x, grid_y, grid_z}, block = {block_x, block_y, block_z};
    return submit(&(LaunchRequest){kernel, grid, block, shared_size, arguments, extra}, stream);
}

static CUresult launch_driver_cooperative(Kernel *kernel, unsigned grid_x, unsigned grid_y,
                                          unsigned grid_z, unsigned block_x, unsigned block_y,
                                          unsigned block_z, unsigned shared_size, Handle stream,
                                          void **arguments)
{
    Dim3 grid = {grid_x, grid_y, grid_z}, block = {block_x, block_y, block_z};
    return launch_cooperative(kernel, grid, block, arguments, shared_size, stream);
}

const Call launch_calls[] = {
    CALL("__cudaPushCallConfiguration", "", push_configuration, NEEDS_NOTHING),
    CALL("__cudaPopCallConfiguration", "", pop_configuration, NEEDS_NOTHING),
    CALL("__cudaLaunchKernel cudaLaunchKernel", "k", launch),
    CALL("cudaLaunchCooperativeKernel", "k", launch_cooperative),
    CALL("cudaLaunchKernelExC", "ok", launch_configured),
    CALL("cuLaunchKernel", "k", launch_driver, NEEDS_HEALTH),
    CALL("cuLaunchCooperativeKernel", "k", launch_driver_cooperative, NEEDS_HEALTH),
    CALL("cuLaunchKernelEx", "ok", launch_driver_configured, NEEDS_HEALTH),
    // These set what cuLaunch and cuLaunchGrid would use, which are not supported.
    CALL("cuFuncSetBlockShape cuFuncSetSharedSize", "k", accept_hint),
    {0},
};
