// The executor thread, and the ways to wait for it.
#include "device/queue.h"

#include <pthread.h>
#include <signal.h>
#include <time.h>

#include "base/settings.h"
#include "device/buffer.h"
#include "device/history.h"
#include "device/loss.h"
#include "device/watch.h"
#include "report/channel.h"

enum {
    LONGEST_QUEUE = 1024,
    POLL_MILLISECONDS = 20,
    DRAIN_PATIENCE = 1000 / POLL_MILLISECONDS,
    SECONDS_FOR_OTHER_THREADS = 10,
    EXECUTOR_STACK_SIZE = 8 << 20,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER, has_progress = PTHREAD_COND_INITIALIZER;
static _Thread_local bool holds_lock, in_callback;
static _Thread_local int cancel_state;

static Task *first, *last, *running;
static uint64_t submitted, finished;  // serial numbers
static uint64_t wake_at = UINT64_MAX; // the first that a thread waits for
static bool has_executor;
static unsigned blocked_threads, awaiting_idle;
static LIST(Handle) in_use;
static time_t stuck_since; // when the running launch was first found waiting, or 0

void device_lock(void)
{
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&lock);
    holds_lock = true;
}

void device_unlock(void)
{
    holds_lock = false;
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(cancel_state, NULL);
}

bool device_lock_is_mine(void)
{
    return holds_lock;
}

// A kernel that polls host memory may be waiting for another host thread than the blocked one.
static bool host_is_waiting(void)
{
    device_lock();
    if (!stuck_since) {
        stuck_since = time(NULL);
        pthread_cond_broadcast(&has_progress);
    }
    bool is_hopeless = !footprint_polls_host(running->footprint) ||
                       time(NULL) - stuck_since >= SECONDS_FOR_OTHER_THREADS;
    bool is_waiting = blocked_threads && is_hopeless;
    device_unlock();
    return is_waiting;
}

static bool other_work_waits(void)
{
    device_lock();
    const Task *task = first;
    while (task &&
           (task->work.kind == WORK_MARK || work_clock_covers(&task->clock, running->stamp)))
        task = task->next;
    device_unlock();
    return task;
}

static Footprint *new_footprint(const Task *task)
{
    WorkKind kind = task->work.kind;
    bool checks = settings()->check_races;
    if (kind == WORK_LAUNCH) {
        bool wants_all = checks && task->may_overlap;
        return wants_all || buffers_are_host_visible() ? footprint_new(wants_all) : NULL;
    }
    if (!checks || kind == WORK_NOTHING || kind == WORK_MARK || kind == WORK_CALLBACK)
        return NULL;
    // The rest costs little to record, so it is recorded for streams that do not exist yet.
    return task->is_awaited && history_is_empty() ? NULL : footprint_new(true);
}

static bool takes_long(WorkKind kind)
{
    return kind == WORK_LAUNCH || kind == WORK_COPY || kind == WORK_FILL || kind == WORK_CALLBACK;
}

// A launch may depend on work that was lost, and the program has had no chance to hear of that.
static CUresult error_before(const Task *task)
{
    const Work *work = &task->work;
    bool is_concerned =
        work->kind == WORK_LAUNCH || (work->kind == WORK_CALLBACK && work->callback.with_status);
    if (task->context->sticky_error || !task->context->has_lost_work || !is_concerned)
        return task->context->sticky_error;
    if (work->kind == WORK_LAUNCH)
        loss_note_launch(work->launch.kernel->name);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

static void leave_error(const Task *task, CUresult error)
{
    if (error != CUDA_ERROR_OUT_OF_MEMORY) {
        task->context->sticky_error = error;
    } else if (task->work.kind != WORK_CALLBACK) {
        task->context->has_lost_work = true;
        loss_note();
    }
}

static void run(Task *task)
{
    Work *work = &task->work;
    if (work->kind == WORK_CALLBACK) {
        // It may use the results, and may tell the host's threads that they are ready.
        watch_release(&task->clock);
        cpu_flush_output();
    }
    if (work->kind == WORK_LAUNCH) {
        work->launch.host_is_waiting = host_is_waiting;
        work->launch.other_work_waits = other_work_waits;
    }
    loss_forgive();
    task->footprint = new_footprint(task);
    running = task;
    CUresult error = error_before(task);
    if (takes_long(work->kind))
        device_unlock();
    in_callback = work->kind == WORK_CALLBACK;
    error = work_run(work, task->footprint, error);
    in_callback = false;
    if (work->kind == WORK_LAUNCH)
        report_pending_launches(-1);
    if (takes_long(work->kind))
        device_lock();
    if (error != CUDA_SUCCESS)
        leave_error(task, error);
    running = NULL;
    stuck_since = 0;
}

static void retire(Task *task)
{
    if (task->footprint && settings()->check_races)
        history_add(task);
    else
        footprint_free(task->footprint);
    finished = task->stamp.serial;
    work_release(&task->work);
    LIST_FREE(&task->clock);
    free(task);
    allocation_collect();
    if (finished >= wake_at) {
        wake_at = UINT64_MAX;
        pthread_cond_broadcast(&has_progress);
    }
}

static void run_first(void)
{
    Task *task = first;
    first = task->next;
    run(task);
    retire(task);
}

static void *execute(void *unused)
{
    device_lock();
    for (;;) {
        while (!first || running)
            pthread_cond_wait(&has_work, &lock);
        run_first();
    }
    return unused;
}

// The program's signals go to its own threads; only faults have to be taken where they happen.
bool queue_open(void)
{
    if (has_executor || !has_room_twice_over(EXECUTOR_STACK_SIZE))
        return has_executor;
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, EXECUTOR_STACK_SIZE);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_t thread;
    has_executor = pthread_create(&thread, &attributes, execute, NULL) == 0;
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return has_executor;
}

bool queue_is_idle(void)
{
    return !first && !running;
}

void queue_append(Task *task)
{
    if (task->work.kind == WORK_LAUNCH)
        report_pending_launches(1);
    submitted = task->stamp.serial;
    *(first ? &last->next : &first) = task;
    last = task;
}

void queue_start(void)
{
    uint64_t own = submitted;
    while (first && !running) {
        bool may_block = first->work.kind == WORK_LAUNCH || first->work.kind == WORK_CALLBACK;
        if (may_block || first->stamp.serial > own)
            break;
        run_first();
    }
    if (first)
        pthread_cond_signal(&has_work);
}

// Whether the running work may not end until the host does something. A launch that is stuck on
// anything else ends as a deadlock, once a thread is blocked.
static bool may_wait_for_host(void)
{
    return running && ((stuck_since && !blocked_threads) || running->work.kind == WORK_CALLBACK ||
                       footprint_polls_host(running->footprint));
}

static void await_progress(uint64_t serial)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_nsec += POLL_MILLISECONDS * 1000000L;
    deadline.tv_sec += deadline.tv_nsec / 1000000000;
    deadline.tv_nsec %= 1000000000;
    wake_at = LESSER(wake_at, serial);
    pthread_cond_clockwait(&has_progress, &lock, CLOCK_MONOTONIC, &deadline);
}

// Gives up after one task has seemed to wait for the host at `patience` polls in a row.
static bool await_patiently(uint64_t serial, unsigned patience)
{
    static uint64_t given_up_on;
    uint64_t suspect = 0;
    for (unsigned polls = 0; finished < serial; polls++) {
        if (!may_wait_for_host() || running->stamp.serial != suspect)
            polls = 0;
        suspect = running ? running->stamp.serial : 0;
        if (polls >= patience || (patience == 1 && suspect && suspect == given_up_on)) {
            given_up_on = suspect;
            return false;
        }
        await_progress(serial);
    }
    return true;
}

void queue_linger(void)
{
    if (buffers_are_host_visible() && settings()->check_races)
        await_patiently(submitted, 1);
    else if (submitted - finished > LONGEST_QUEUE)
        await_patiently(submitted - LONGEST_QUEUE / 2, 1);
}

static void await(uint64_t serial)
{
    if (finished < serial)
        queue_start();
    blocked_threads++;
    while (finished < serial)
        await_progress(serial);
    blocked_threads--;
}

void queue_synchronize(const WorkClock *clock)
{
    WorkClock awaited = {0}; // other threads may change or free the original meanwhile
    work_clock_assign(&awaited, clock);
    await(work_clock_latest(&awaited));
    work_clock_join(order_host(), &awaited);
    LIST_FREE(&awaited);
    watch_release(order_host());
    cpu_flush_output();
    if (queue_is_idle())
        history_prune(order_host());
}

bool queue_query(const WorkClock *clock)
{
    if (finished < work_clock_latest(clock))
        return false;
    queue_synchronize(clock);
    return true;
}

bool queue_drain(void)
{
    if (in_callback)
        return false;
    blocked_threads++;
    bool is_drained = await_patiently(submitted, DRAIN_PATIENCE);
    blocked_threads--;
    return is_drained;
}

void queue_finish(void)
{
    await(submitted);
}

void queue_await_idle(void)
{
    if (queue_is_idle() && !in_use.count)
        return;
    awaiting_idle++;
    while (!queue_is_idle() || in_use.count) {
        if (queue_is_idle())
            await_progress(UINT64_MAX);
        queue_finish();
    }
    awaiting_idle--;
    pthread_cond_broadcast(&has_progress);
}

static size_t position_in_use(Handle handle)
{
    size_t at = 0;
    while (at < in_use.count && in_use.items[at] != handle)
        at++;
    return at;
}

void queue_begin_use(Handle handle)
{
    LIST_ADD(&in_use, handle);
}

void queue_end_use(Handle handle)
{
    size_t at = position_in_use(handle);
    LIST_REMOVE(&in_use, at);
}

void queue_await_disuse(Handle handle)
{
    while (position_in_use(handle) < in_use.count)
        await_progress(UINT64_MAX);
}

// Work that waits for the host may be waiting for this very thread.
void queue_give_way(void)
{
    while (awaiting_idle && !may_wait_for_host())
        await_progress(UINT64_MAX);
}

void queue_collect(void)
{
    if (!running)
        allocation_collect();
}

const Task *queue_running(void)
{
    return running;
}

bool queue_in_callback(void)
{
    return in_callback;
}

void queue_after_fork(void)
{
    first = running = NULL;
    finished = submitted;
    awaiting_idle = 0;
    in_use.count = 0;
}
