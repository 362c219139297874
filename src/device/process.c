// Finishes outstanding work at exit, looks for leaks, and disables CUDA in a forked child.
#include "device/process.h"

#include <pthread.h>

#include "base/settings.h"
#include "device/buffer.h"
#include "device/watch.h"
#include "report/channel.h"

static bool is_started, is_forked;

// No lock is taken before the fork, since the child never uses the device's state.
static void enter_child(void)
{
    is_forked = true;
    queue_after_fork();
    cpu_after_fork();
    watch_after_fork();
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

static bool drain(void)
{
    if (is_forked || device_lock_is_mine())
        return false;
    device_lock();
    bool is_drained = queue_drain();
    device_unlock();
    return is_drained;
}

static void finish(int status, void *unused)
{
    (void)status;
    (void)unused;
    if (!drain())
        return;
    device_lock();
    cpu_flush_output();
    watch_finish();
    if (settings()->leaks)
        buffers_report_leaks();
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
    pthread_atfork(NULL, NULL, enter_child);
}
