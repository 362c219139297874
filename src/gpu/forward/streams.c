// The calls that order work: waits of the host, events, and those whose order is not followed.
#include "gpu/forward/forward.h"
#include "gpu/shadow/staging.h"
#include "gpu/shadow/turns.h"
#include "gpu/unfinished.h"

// Only a call that succeeds has waited: a query fails while the work goes on.
static CUresult forward_wait(const Request *request)
{
    TRY(forward(request));
    staging_check();
    return CUDA_SUCCESS;
}

static CUresult wait_for_all(Request *request)
{
    TRY(forward_wait(request));
    program_note_wait(NULL);
    precedence_note_all_over();
    return CUDA_SUCCESS;
}

// The detail is whether the host has waited, and not just asked.
static CUresult wait_for_stream(Request *request)
{
    TRY(forward_wait(request));
    if (request->detail)
        program_note_wait(request_stream(request, 0));
    else
        unfinished_settle_stream(request_stream(request, 0));
    precedence_note_stream_over(request_stream(request, 0));
    return CUDA_SUCCESS;
}

// The detail is the event's word.
static CUresult wait_for_event(Request *request)
{
    TRY(forward_wait(request));
    unfinished_settle_event((CUevent)request->words[request->detail]);
    precedence_note_event_over((CUevent)request->words[request->detail]);
    return CUDA_SUCCESS;
}

// (event, stream, ...)
static CUresult record_event(Request *request)
{
    TRY(forward(request));
    unfinished_record_event((CUevent)request->words[0], request_stream(request, 1));
    precedence_record_event((CUevent)request->words[0], request_stream(request, 1));
    return CUDA_SUCCESS;
}

// (stream, event, ...)
static CUresult make_stream_wait(Request *request)
{
    TRY(forward(request));
    precedence_wait_for_event(request_stream(request, 0), (CUevent)request->words[1]);
    return CUDA_SUCCESS;
}

// A host function or a value in memory may tell anyone that the work before it is over. The detail
// is whether the call may also write device memory.
static CUresult order_unseen(Request *request)
{
    if (request->detail) {
        shadows_drop(CHECKS_INIT,
                     "the program has memory written in a way that the GPU engine does not follow, "
                     "such as a stream's write of a value or a batch of copies; the CPU engine "
                     "follows it");
        shadows_forgive();
    }
    staging_excuse_all();
    precedence_note_all_over();
    return forward(request);
}

// The detail is the stream's word.
static CUresult pass_through_stream(Request *request)
{
    precedence_pass(request_stream(request, request->detail));
    return forward(request);
}

static CUresult create_stream(Request *request)
{
    turns_note_new_stream();
    return forward(request);
}

const Interception stream_interceptions[] = {
    {"cuStreamCreate cuStreamCreateWithPriority", create_stream},
    {"cuCtxSynchronize cuCtxSynchronize_v2", wait_for_all},
    {"cuStreamSynchronize", wait_for_stream, true},
    {"cuStreamQuery", wait_for_stream},
    {"cuEventSynchronize cuEventQuery", wait_for_event, 0},
    {"cuEventElapsedTime cuEventElapsedTime_v2", wait_for_event, 2},
    {"cuEventRecord cuEventRecordWithFlags", record_event},
    {"cuStreamWaitEvent", make_stream_wait},
    {"cuStreamAttachMemAsync", pass_through_stream, 0},
    {"cuMemPrefetchAsync", pass_through_stream, 3},
    {"cuMemPrefetchAsync_v2", pass_through_stream, 4},
    {"cuLaunchHostFunc cuStreamAddCallback cuCtxRecordEvent cuCtxWaitEvent cuGreenCtxRecordEvent "
     "cuGreenCtxWaitEvent cuStreamWaitValue32 cuStreamWaitValue32_v2 cuStreamWaitValue64 "
     "cuStreamWaitValue64_v2 cuSignalExternalSemaphoresAsync cuWaitExternalSemaphoresAsync",
     order_unseen},
    {"cuStreamWriteValue32 cuStreamWriteValue32_v2 cuStreamWriteValue64 cuStreamWriteValue64_v2 "
     "cuStreamBatchMemOp cuStreamBatchMemOp_v2 "
     "cuMemcpyBatchAsync cuMemcpyBatchAsync_v2 cuMemcpy3DBatchAsync cuMemcpy3DBatchAsync_v2 "
     "cuMemBatchDecompressAsync cuPointerSetAttribute cuMemGetHandleForAddressRange",
     order_unseen, true},
    {0},
};
