// The end of contexts and of the process.
#include <stdlib.h>
#include <unistd.h>

#include "base/settings.h"
#include "check/host_mistakes.h"
#include "gpu/buffers.h"
#include "gpu/forward/forward.h"
#include "gpu/forward/frees.h"
#include "gpu/forward/stacks.h"
#include "gpu/shadow/turns.h"
#include "gpu/unfinished.h"
#include "gpu/watcher.h"

static pid_t process;

// After a kernel's fault every free fails, so what is left then is not the program's doing.
static void report_leaks(int status, void *unused)
{
    (void)status;
    (void)unused;
    if (!settings()->leaks || getpid() != process || watcher_has_ended_launch())
        return;
    size_t count;
    Record *live = records_list(&count);
    for (const Record *record = live; record < live + count; record++)
        if (record->may_leak)
            explain_leak(&record->allocation);
    free(live);
}

// A handler that is registered while destructors run is called after the last of them.
__attribute__((destructor)) static void finish_after_destructors(void)
{
    if (process)
        on_exit(report_leaks, NULL);
}

void contexts_start(void)
{
    process = getpid();
}

static bool is_active(CUdevice device)
{
    unsigned flags;
    int active = 0;
    DRIVER(cuDevicePrimaryCtxGetState)(device, &flags, &active);
    return active;
}

// 0 if there is none.
static uint64_t primary_context_id(CUdevice device)
{
    CUcontext context;
    unsigned long long id = 0;
    if (is_active(device) && DRIVER(cuDevicePrimaryCtxRetain)(&context, device) == CUDA_SUCCESS) {
        DRIVER(cuCtxGetId)(context, &id);
        DRIVER(cuDevicePrimaryCtxRelease)(device);
    }
    return id;
}

static void leave(uint64_t context)
{
    unfinished_settle();
    frees_leave(context);
    buffers_leave(context);
    stacks_leave();
    turns_leave();
    engine_leave();
    if (watcher_has_ended_launch())
        shadows_note_ended_launch();
}

static CUresult destroy_context(Request *request)
{
    unsigned long long id = 0;
    DRIVER(cuCtxGetId)((CUcontext)request->words[0], &id);
    TRY(forward(request));
    leave(id);
    watcher_reset();
    return CUDA_SUCCESS;
}

static CUresult reset_primary(Request *request)
{
    uint64_t id = primary_context_id((CUdevice)request->words[0]);
    TRY(forward(request));
    if (id)
        leave(id);
    watcher_reset();
    return CUDA_SUCCESS;
}

// The runtime gives the context back when the process ends. What the program left in it must still
// count as leaked, so it stays mapped.
static CUresult release_primary(Request *request)
{
    TRY(forward(request));
    if (!is_active((CUdevice)request->words[0])) {
        unfinished_settle();
        stacks_leave();
        turns_leave();
        engine_leave();
    }
    return CUDA_SUCCESS;
}

const Interception context_interceptions[] = {
    {"cuCtxDestroy cuCtxDestroy_v2", destroy_context},
    {"cuDevicePrimaryCtxReset cuDevicePrimaryCtxReset_v2", reset_primary},
    {"cuDevicePrimaryCtxRelease cuDevicePrimaryCtxRelease_v2", release_primary},
    {0},
};
