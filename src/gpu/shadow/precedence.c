// Keeps, for each stream and event and for the host, the turns that are known to be over there.
#include "gpu/shadow/precedence.h"

#include <pthread.h>

#include "base/map.h"
#include "gpu/shadow/shadows.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Map streams, events; // by id and by handle
static uint64_t all_turns, host, legacy, all_blocking;

static uint64_t turns_in(const Map *map, uint64_t key)
{
    return (uint64_t)map_get(map, key);
}

// There is no turn 0, so its bit keeps the value from being NULL.
static void set_turns(Map *map, uint64_t key, uint64_t turns)
{
    if (turns >> 1)
        map_put(map, key, (void *)(turns | 1));
    else
        map_remove(map, key);
}

bool precedence_identify(CUstream handle, KnownStream *stream)
{
    unsigned flags = 0;
    *stream = (KnownStream){.handle = handle};
    if (engine_is_capturing(handle) || DRIVER(cuStreamGetId)(handle, &stream->id) != CUDA_SUCCESS)
        return false;
    DRIVER(cuStreamGetFlags)(handle, &flags);
    stream->kind = handle == CU_STREAM_LEGACY       ? STREAM_LEGACY
                   : flags & CU_STREAM_NON_BLOCKING ? STREAM_NON_BLOCKING
                                                    : STREAM_BLOCKING;
    return true;
}

// Returns what the stream knows with `more`. The default stream and the blocking ones wait for each
// other.
static uint64_t advance(const KnownStream *stream, uint64_t more)
{
    uint64_t known = turns_in(&streams, stream->id) | host | more;
    if (stream->kind == STREAM_LEGACY)
        known = legacy |= known | all_blocking;
    if (stream->kind == STREAM_BLOCKING)
        all_blocking |= known |= legacy;
    set_turns(&streams, stream->id, known);
    return known;
}

uint64_t precedence_add(const KnownStream *stream, unsigned turn)
{
    pthread_mutex_lock(&lock);
    all_turns |= UINT64_C(1) << turn;
    uint64_t unordered = all_turns & ~advance(stream, UINT64_C(1) << turn);
    pthread_mutex_unlock(&lock);
    return unordered;
}

// An event in a capture is recorded whenever its graph runs, and a graph orders all. So nothing
// happens for such a stream.
static void pass(CUstream stream, CUevent awaited, CUevent recorded, bool is_over)
{
    KnownStream known;
    if (!(shadow_checks() & CHECKS_RACES) || !precedence_identify(stream, &known))
        return;
    pthread_mutex_lock(&lock);
    uint64_t turns = advance(&known, turns_in(&events, (uint64_t)awaited));
    if (recorded)
        set_turns(&events, (uint64_t)recorded, turns);
    if (is_over)
        host |= turns;
    pthread_mutex_unlock(&lock);
}

void precedence_pass(CUstream stream)
{
    pass(stream, NULL, NULL, false);
}

void precedence_record_event(CUevent event, CUstream stream)
{
    pass(stream, NULL, event, false);
}

void precedence_wait_for_event(CUstream stream, CUevent event)
{
    pass(stream, event, NULL, false);
}

uint64_t precedence_unfinished(void)
{
    pthread_mutex_lock(&lock);
    uint64_t unfinished = all_turns & ~host;
    pthread_mutex_unlock(&lock);
    return unfinished;
}

void precedence_note_stream_over(CUstream stream)
{
    pass(stream, NULL, NULL, true);
}

void precedence_note_event_over(CUevent event)
{
    pthread_mutex_lock(&lock);
    host |= turns_in(&events, (uint64_t)event);
    pthread_mutex_unlock(&lock);
}

void precedence_note_all_over(void)
{
    pthread_mutex_lock(&lock);
    host = all_turns;
    pthread_mutex_unlock(&lock);
}

void precedence_forget_turns(void)
{
    pthread_mutex_lock(&lock);
    map_release(&streams);
    map_release(&events);
    all_turns = host = legacy = all_blocking = 0;
    pthread_mutex_unlock(&lock);
}
