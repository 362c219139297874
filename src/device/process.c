// Finishes outstanding work at exit, looks for leaks, and disables CUDA in a forked child.
#include "device/process.h"

#include <pthread.h>

#include "base/settings.h"
#include "device/buffer.h"
#include "device/watch.h"
#include "report/channel.h"

static bool is_started, is_forked;

// The child opens guarded pages and answers some calls, so no other thread may be changing those.
static _Thread_local bool has_locked;

static void before_fork(void)
{
    has_locked = !device_lock_is_mine();
    if (has_locked)
        device_lock();
}

static void after_fork(void)
{
    if (has_locked)
        device_unlock();
}

static void enter_child(void)
{
    is_forked = true;
    queue_after_fork();
    cpu_after_fork();
    watch_after_fork();
    after_fork();
}

bool process_is_forked(void)
{
    if (is_forked)
        report_notice(
            "a process that was forked after CUDA was initialized made a CUDA call, which "
            "fails as it does on a GPU; fork before the first CUDA call, or start a new "
            "program (in Python: the `spawn` start method)");
    return is_forked;
}

static void finish(int status, void *unused)
{
    (void)status;
    (void)unused;
    if (is_forked || device_lock_is_mine())
        return;
    device_lock();
    if (queue_drain()) {
        cpu_flush_output();
        watch_finish();
        if (settings()->leaks)
            buffers_report_leaks();
    }
    device_unlock();
}

// A handler that is registered while destructors run is called after the last of them.
__attribute__((destructor)) static void finish_after_destructors(void)
{
    if (is_started)
        on_exit(finish, NULL);
}

void process_start(void)
{
    is_started = true;
    pthread_atfork(before_fork, after_fork, enter_child);
}
