// Counts launches, notes where they came from, and explains those that fail.
#include "device/shape.h"
#include "gpu/buffers.h"
#include "gpu/forward/forward.h"
#include "gpu/forward/modules.h"
#include "gpu/watcher.h"
#include "report/channel.h"

static _Atomic(const char *) last_unchecked;

static void count(GpuKernel *kernel)
{
    if (kernel->program) {
        report_checked_launch();
        return;
    }
    report_unchecked_launch(kernel->name);
    if (atomic_exchange(&last_unchecked, kernel->name) != kernel->name)
        report_notice("some kernels run unchecked, since %s", kernel->why_unchecked);
}

static CUresult launch(Request *request, void *function, Dim3 grid, Dim3 block)
{
    GpuKernel *kernel = modules_find_kernel(function);
    if (kernel && kernel->program) {
        TRY(engine_enter(NULL));
        TRY(buffers_catch_up());
        if (kernel->program->rewritten.uses_heap)
            TRY(buffers_provide_heap());
        program_note_launch(kernel, caller_stack());
    }
    CUresult error = forward(request);
    if (error == CUDA_SUCCESS)
        count(kernel ?: &(GpuKernel){"(unnamed)", NULL, "the driver cannot name them"});
    else if (error == CUDA_ERROR_INVALID_VALUE && kernel)
        request->is_explained = shape_check(kernel->name, grid, block) != CUDA_SUCCESS;
    return error;
}

static Dim3 dim3_in(const uint64_t *words)
{
    return (Dim3){(uint32_t)words[0], (uint32_t)words[1], (uint32_t)words[2]};
}

// (function, grid, block, ...)
static CUresult launch_plainly(Request *request)
{
    const uint64_t *words = request->words;
    return launch(request, (void *)words[0], dim3_in(words + 1), dim3_in(words + 4));
}

static CUresult launch_configured(Request *request)
{
    const CUlaunchConfig *config = (const CUlaunchConfig *)request->words[0];
    if (!config)
        return forward(request);
    return launch(request, (void *)request->words[1],
                  (Dim3){config->gridDimX, config->gridDimY, config->gridDimZ},
                  (Dim3){config->blockDimX, config->blockDimY, config->blockDimZ});
}

// The oldest calls keep the shape in the function.
static CUresult launch_as_set(Request *request)
{
    return launch(request, (void *)request->words[0], (Dim3){1, 1, 1}, (Dim3){1, 1, 1});
}

// A kernel in a graph counts once, when it is captured or added. The detail is the word that has
// the node's parameters.
static CUresult add_node(Request *request)
{
    const CUDA_KERNEL_NODE_PARAMS *node = (const void *)request->words[request->detail];
    if (!node)
        return forward(request);
    bool has_kernel = request->entry == ENTRY_cuGraphAddKernelNode_v2;
    return launch(request, node->func || !has_kernel ? (void *)node->func : (void *)node->kern,
                  (Dim3){node->gridDimX, node->gridDimY, node->gridDimZ},
                  (Dim3){node->blockDimX, node->blockDimY, node->blockDimZ});
}

static bool is_fault(CUresult error, FindingKind *kind)
{
    *kind = error == CUDA_ERROR_MISALIGNED_ADDRESS ? FINDING_MISALIGNED
            : error == CUDA_ERROR_ILLEGAL_ADDRESS || error == CUDA_ERROR_INVALID_ADDRESS_SPACE ||
                    error == CUDA_ERROR_INVALID_PC
                ? FINDING_WILD_POINTER
                : FINDING_TRAP;
    return *kind != FINDING_TRAP || error == CUDA_ERROR_ASSERT ||
           error == CUDA_ERROR_LAUNCH_FAILED || error == CUDA_ERROR_HARDWARE_STACK_ERROR ||
           error == CUDA_ERROR_ILLEGAL_INSTRUCTION;
}

void launches_explain_fault(CUresult error)
{
    FindingKind kind;
    if (!is_fault(error, &kind) || watcher_note_ended_launch())
        return;
    Finding *finding = finding_new(kind);
    finding->message =
        finding_text(finding, "the GPU stopped a kernel with %s, which no check saw coming",
                     error_name((int)error, false));
    finding_add_host_site(finding, "called", caller_stack());
    finding_add_note(finding, "%s is the first call to return the error; the kernel ran before it",
                     caller()->name);
    if (last_unchecked)
        finding_add_note(finding, "the latest kernel that ran unchecked is `%s`", last_unchecked);
    finding->help = "look at the pointers and sizes that unchecked kernels are given; if there are "
                    "none, run the program on the CPU engine, which follows every access";
    report_finding(finding);
}

const Interception launch_interceptions[] = {
    {"cuLaunchKernel cuLaunchCooperativeKernel", launch_plainly},
    {"cuLaunchKernelEx", launch_configured},
    {"cuLaunch cuLaunchGrid cuLaunchGridAsync", launch_as_set},
    {"cuGraphAddKernelNode cuGraphAddKernelNode_v2", add_node, 4},
    {0},
};
