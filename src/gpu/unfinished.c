// Counts the launches that may be running, and gives them time to end when the process exits.
#include "gpu/unfinished.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/map.h"
#include "gpu/engine.h"
#include "gpu/shadow/precedence.h"
#include "report/channel.h"

// The launches of one stream since the host last waited for all.
typedef struct {
    uint64_t made, over;
    uint64_t graphs; // among those not over; their kernels have been counted
    bool is_blocking;
} Tally;

// Where in a stream an event was recorded.
typedef struct {
    Tally *tally;
    uint64_t made;
} Mark;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Map tallies, marks; // by the stream's id and the event's handle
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

// With the lock.
static Tally *tally_of(const KnownStream *stream)
{
    Tally *tally = map_get(&tallies, stream->id);
    if (!tally)
        map_put(&tallies, stream->id, tally = NEW(Tally));
    tally->is_blocking = stream->kind != STREAM_NON_BLOCKING;
    return tally;
}

// False if the work only goes into a graph.
static bool add(CUstream stream, bool is_graph)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    KnownStream known;
    if (!stream || !precedence_identify(stream, &known))
        return false;
    pthread_once(&once, start);
    CUcontext context = NULL;
    DRIVER(cuCtxGetCurrent)(&context);
    latest_context = context;
    pthread_mutex_lock(&lock);
    report_pending_launches(1);
    launches++;
    Tally *tally = tally_of(&known);
    tally->made++;
    tally->graphs += is_graph;
    pthread_mutex_unlock(&lock);
    return true;
}

void unfinished_add_launch(CUstream stream)
{
    if (!add(stream, false))
        report_checked_launch();
}

void unfinished_add_graph(CUstream stream)
{
    add(stream, true);
}

void unfinished_record_event(CUevent event, CUstream stream)
{
    KnownStream known;
    if (!precedence_identify(stream, &known))
        return;
    pthread_mutex_lock(&lock);
    Mark *mark = map_get(&marks, (uint64_t)event);
    if (!mark)
        map_put(&marks, (uint64_t)event, mark = NEW(Mark));
    mark->tally = tally_of(&known);
    mark->made = mark->tally->made;
    pthread_mutex_unlock(&lock);
}

static void settle_up_to(Tally *tally, uint64_t made)
{
    for (; tally->over < made; tally->over++, launches--) {
        report_pending_launches(-1);
        if (tally->graphs)
            tally->graphs--;
        else
            report_checked_launch();
    }
}

void unfinished_settle_stream(CUstream stream)
{
    KnownStream known;
    if (!precedence_identify(stream, &known))
        return;
    pthread_mutex_lock(&lock);
    Tally *own = tally_of(&known);
    settle_up_to(own, own->made);
    if (known.kind == STREAM_LEGACY) {
        FOR_EACH_ENTRY(entry, &tallies) {
            Tally *tally = entry->value;
            settle_up_to(tally, tally->is_blocking ? tally->made : 0);
        }
    }
    pthread_mutex_unlock(&lock);
}

void unfinished_settle_event(CUevent event)
{
    pthread_mutex_lock(&lock);
    const Mark *mark = map_get(&marks, (uint64_t)event);
    if (mark)
        settle_up_to(mark->tally, mark->made);
    pthread_mutex_unlock(&lock);
}

void unfinished_settle(void)
{
    pthread_mutex_lock(&lock);
    FOR_EACH_ENTRY(entry, &tallies) {
        Tally *tally = entry->value;
        settle_up_to(tally, tally->made);
        free(tally);
    }
    FOR_EACH_ENTRY(entry, &marks)
        free(entry->value);
    map_release(&tallies);
    map_release(&marks);
    pthread_mutex_unlock(&lock);
}
