// Helpers are started on demand, and sleep between tasks.
#include "cpu/pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>

#include "base/base.h"

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t has_work, is_done;
    unsigned threads;
    unsigned next_index, count; // indices that nobody has taken yet
    unsigned busy;
    void (*task)(unsigned index, void *argument);
    void *argument;
    cpu_set_t cores; // that helpers may use
} Pool;

#define EMPTY_POOL                                                                    \
    {                                                                                 \
        PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER \
    }

static Pool pool = EMPTY_POOL;

static void *help(void *unused)
{
    pthread_mutex_lock(&pool.lock);
    sched_setaffinity(0, sizeof pool.cores, &pool.cores);
    for (;;) {
        while (pool.next_index >= pool.count)
            pthread_cond_wait(&pool.has_work, &pool.lock);
        unsigned index = pool.next_index++;
        pool.busy++;
        pthread_mutex_unlock(&pool.lock);
        pool.task(index, pool.argument);
        pthread_mutex_lock(&pool.lock);
        if (--pool.busy == 0)
            pthread_cond_signal(&pool.is_done);
    }
    return unused;
}

// Linux may queue a new thread behind the one that made it, for longer than a short launch takes.
static void start_elsewhere(pthread_attr_t *attributes)
{
    int own = sched_getcpu();
    if (sched_getaffinity(0, sizeof pool.cores, &pool.cores) != 0 || own < 0)
        return;
    cpu_set_t others = pool.cores;
    CPU_CLR(own, &others);
    if (CPU_COUNT(&others))
        pthread_attr_setaffinity_np(attributes, sizeof others, &others);
}

// The program's signals are not for helpers. If a thread cannot be had, fewer do the work.
static void start_helpers(unsigned wanted)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    start_elsewhere(&attributes);
    size_t stack_size = 0;
    pthread_attr_getstacksize(&attributes, &stack_size);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (pthread_t thread; pool.threads < wanted && has_room_twice_over(stack_size) &&
                           pthread_create(&thread, &attributes, help, NULL) == 0;) {
        pthread_detach(thread);
        pool.threads++;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
}

void pool_run(unsigned count, void (*task)(unsigned index, void *argument), void *argument)
{
    if (count == 1) {
        task(0, argument);
        return;
    }
    pthread_mutex_lock(&pool.lock);
    if (pool.threads < count - 1)
        start_helpers(count - 1);
    pool.task = task;
    pool.argument = argument;
    pool.next_index = 1;
    pool.count = count;
    pthread_mutex_unlock(&pool.lock);
    pthread_cond_broadcast(&pool.has_work);
    task(0, argument);
    pthread_mutex_lock(&pool.lock);
    pool.count = 0;
    while (pool.busy)
        pthread_cond_wait(&pool.is_done, &pool.lock);
    pthread_mutex_unlock(&pool.lock);
}

void pool_after_fork(void)
{
    pool = (Pool)EMPTY_POOL;
}
