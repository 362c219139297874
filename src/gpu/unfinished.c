// Counts the launches that may be running, and gives them time to end when the process exits.
#include "gpu/unfinished.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "gpu/driver.h"
#include "report/channel.h"

enum { LONGEST_WAIT_SECONDS = 10 };

static atomic_int launches;
static _Atomic(CUcontext) latest_context;
static pid_t process;

static void *wait_for_context(void *context)
{
    DRIVER(cuCtxSetCurrent)(context);
    DRIVER(cuCtxSynchronize)();
    unfinished_settle();
    return NULL;
}

// In a thread, since a kernel may have been left to run for ever.
static void wait_at_exit(void)
{
    pthread_t thread;
    if (launches && getpid() == process &&
        pthread_create(&thread, NULL, wait_for_context, latest_context) == 0)
        pthread_timedjoin_np(thread, NULL, &(struct timespec){time(NULL) + LONGEST_WAIT_SECONDS});
}

// The runtime has its handler by now, and so that one runs later.
static void start(void)
{
    process = getpid();
    atexit(wait_at_exit);
}

void unfinished_add_launch(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    CUcontext context = NULL;
    DRIVER(cuCtxGetCurrent)(&context);
    latest_context = context;
    report_pending_launches(1);
    launches++;
}

void unfinished_settle(void)
{
    int count = atomic_exchange(&launches, 0);
    report_pending_launches(-count);
    while (count--)
        report_checked_launch();
}
