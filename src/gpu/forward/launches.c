// Counts launches, notes where they came from, and explains those that fail.
#include "check/shape.h"
#include "gpu/buffers.h"
#include "gpu/capture.h"
#include "gpu/forward/forward.h"
#include "gpu/forward/frees.h"
#include "gpu/forward/modules.h"
#include "gpu/forward/stacks.h"
#include "gpu/shadow/turns.h"
#include "gpu/unfinished.h"
#include "gpu/watcher.h"
#include "report/channel.h"
#include "report/selection.h"

static _Atomic(const char *) last_unchecked;

static void count(GpuKernel *kernel, CUstream stream, bool is_selected)
{
    if (kernel->program && is_selected) {
        unfinished_add_launch(stream);
        if (kernel->caveat && !__atomic_exchange_n(&kernel->is_announced, true, __ATOMIC_RELAXED))
            report_notice("`%s` %s", kernel->name, kernel->caveat);
        return;
    }
    report_unchecked_launch(kernel->name);
    if (kernel->program)
        return;
    last_unchecked = kernel->name;
    if (!__atomic_exchange_n(&kernel->is_announced, true, __ATOMIC_RELAXED))
        report_notice("some kernels run unchecked, since %s", kernel->why_unchecked);
}

static CUresult provide_heap(uint64_t context)
{
    CUresult error;
    do
        error = buffers_provide_heap(context);
    while (error == CUDA_ERROR_OUT_OF_MEMORY && shadows_make_room(0));
    return error;
}

static CUresult prepare(GpuKernel *kernel, CUstream stream)
{
    uint64_t context;
    TRY(engine_enter(&context));
    TRY(buffers_catch_up());
    frees_catch_up();
    if (kernel->uses_heap)
        TRY(provide_heap(context));
    if (kernel->program->checks)
        shadows_provide();
    stacks_provide(kernel, stream);
    program_note_launch(kernel, caller_stack());
    dump_ptx(kernel->function);
    return CUDA_SUCCESS;
}

static CUresult forward_in_turn(const Request *request, CUstream stream, Turn turn,
                                Announcement announcement)
{
    bool has_turn = turns_begin_launch(stream, turn, announcement);
    CUresult error = forward_with_room(request, 0);
    if (has_turn)
        turns_end_launch(error == CUDA_SUCCESS);
    return error;
}

// `kernel` is NULL if it runs unchecked.
static CUresult forward_followed(const Request *request, const GpuKernel *kernel, CUstream stream,
                                 const GpuLaunch *whole, bool is_selected)
{
    if (!kernel || kernel->defines_unseen)
        shadows_forgive();
    if (!stream)
        return forward(request);
    precedence_pass(stream);
    if (!kernel || !kernel->program->checks)
        return forward_with_room(request, 0);
    Announcement announcement = {.quiet = whole ? arguments_find_quiet(kernel, whole) : 0,
                                 .is_muted = !is_selected};
    return forward_in_turn(request, stream,
                           (Turn){caller()->name, caller_stack(), .kernel = kernel}, announcement);
}

// `stream` is NULL for a graph's node, and `whole` for any launch that cannot be captured.
static CUresult launch(Request *request, void *function, Dim3 grid, Dim3 block, CUstream stream,
                       const GpuLaunch *whole)
{
    GpuKernel *kernel = modules_find_kernel(function);
    bool is_checked = kernel && kernel->program;
    bool is_selected = !is_checked || launch_is_selected(kernel->name);
    if (is_checked)
        TRY(prepare(kernel, stream));
    Snapshot *snapshot = is_checked && whole ? capture_before(kernel, whole) : NULL;
    CUresult error =
        forward_followed(request, is_checked ? kernel : NULL, stream, whole, is_selected);
    if (snapshot)
        capture_after(snapshot, whole);
    if (error == CUDA_SUCCESS)
        count(kernel ?: &(GpuKernel){"(unnamed)", NULL, "the driver cannot name them"}, stream,
              is_selected);
    else if (error == CUDA_ERROR_INVALID_VALUE && kernel)
        request->is_explained = shape_check(kernel->name, grid, block) != CUDA_SUCCESS;
    return error;
}

// Its nodes have no turns, and may run beside each other.
static CUresult forward_graph(const Request *request, CUstream stream)
{
    if (!shadow_checks())
        return forward(request);
    shadows_drop(
        CHECKS_RACES | CHECKS_INIT,
        "the GPU engine does not follow global memory through a graph; the CPU engine does");
    TRY(engine_enter(NULL));
    shadows_provide();
    shadows_forgive();
    precedence_note_all_over();
    return forward_in_turn(request, stream, (Turn){0}, (Announcement){0});
}

// (graph, stream)
static CUresult launch_graph(Request *request)
{
    CUstream stream = request_stream(request, 1);
    stacks_provide(NULL, stream);
    TRY(forward_graph(request, stream));
    unfinished_add_graph(stream);
    return CUDA_SUCCESS;
}

static Dim3 dim3_in(const uint64_t *words)
{
    return (Dim3){(uint32_t)words[0], (uint32_t)words[1], (uint32_t)words[2]};
}

// (function, grid, block, shared bytes, stream, arguments, extra), where a cooperative launch has
// no extra. The detail is whether it is one.
static CUresult launch_plainly(Request *request)
{
    const uint64_t *words = request->words;
    Dim3 grid = dim3_in(words + 1), block = dim3_in(words + 4);
    CUlaunchAttribute attribute = {CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
                                   .value.cooperative = (int)request->detail};
    CUlaunchConfig config = {grid.x,
                             grid.y,
                             grid.z,
                             block.x,
                             block.y,
                             block.z,
                             (unsigned)words[7],
                             request_stream(request, 8),
                             &attribute,
                             1};
    return launch(request, (void *)words[0], grid, block, config.hStream,
                  &(GpuLaunch){(void *)words[0], &config, (void **)words[9],
                               request->detail ? NULL : (void **)words[10]});
}

static CUresult launch_configured(Request *request)
{
    const CUlaunchConfig *config = (const CUlaunchConfig *)request->words[0];
    if (!config)
        return forward(request);
    CUlaunchConfig spelled = *config;
    spelled.hStream = config->hStream ?: request_default_stream(request);
    return launch(request, (void *)request->words[1],
                  (Dim3){config->gridDimX, config->gridDimY, config->gridDimZ},
                  (Dim3){config->blockDimX, config->blockDimY, config->blockDimZ}, spelled.hStream,
                  &(GpuLaunch){(void *)request->words[1], &spelled, (void **)request->words[2],
                               (void **)request->words[3]});
}

// The oldest calls keep the shape in the function. The detail is the stream's word, if they have
// one.
static CUresult launch_as_set(Request *request)
{
    return launch(request, (void *)request->words[0], (Dim3){1, 1, 1}, (Dim3){1, 1, 1},
                  request->detail ? request_stream(request, request->detail) : CU_STREAM_LEGACY,
                  NULL);
}

CUresult launches_set_node(Request *request, void *function, Dim3 grid, Dim3 block)
{
    return launch(request, function, grid, block, NULL, NULL);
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
    if (stacks_may_overflow())
        finding_add_note(finding,
                         "a kernel with recursion or indirect calls may have overflowed its stack; "
                         "cudaDeviceSetLimit(cudaLimitStackSize, BYTES) gives it more");
    finding->help = "look at the pointers and sizes that unchecked kernels are given; if there are "
                    "none, run the program on the CPU engine, which follows every access";
    report_finding(finding);
}

const Interception launch_interceptions[] = {
    {"cuLaunchKernel", launch_plainly},
    {"cuLaunchCooperativeKernel", launch_plainly, true},
    {"cuLaunchKernelEx", launch_configured},
    {"cuLaunch cuLaunchGrid", launch_as_set},
    {"cuLaunchGridAsync", launch_as_set, 3},
    {"cuGraphLaunch", launch_graph},
    {0},
};
