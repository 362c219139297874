// Makes the host wait where work changes streams, and puts the engine's own kernels before it.
#include "gpu/shadow/turns.h"

#include <stdatomic.h>
#include <time.h>

#include "gpu/shadow/staging.h"

enum { SERVICE_THREADS = 256, MOST_SERVICE_BLOCKS = 4096 };

// kernel/service.cu in one context.
typedef struct {
    CUfunction announce, follow_transfer, report_holes;
    CUevent end_of_turn;
} Service;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // held for the length of a turn
static Map services;                                     // by the id of their context
static const Service *latest_service;                    // NULL if the latest turn is over
static KnownStream latest_stream;
static unsigned latest_number;
static bool is_announced;
static atomic_bool has_given_up, has_several_streams;

static pthread_mutex_t history_lock = PTHREAD_MUTEX_INITIALIZER;
static Turn history[TURN_COUNT];

// Records no longer tell which launch made them, and two copies may count their holes together.
static void give_up(const char *reason)
{
    if (!atomic_exchange(&has_given_up, true))
        shadows_drop(CHECKS_RACES | CHECKS_INIT, reason);
}

static void give_up_waiting(void)
{
    give_up("checked launches and copies run one at a time, but one kept another waiting for 10 "
            "seconds, as kernels that wait for each other do");
}

static CUresult load_service(Service *service)
{
    char *text = rewrite_service(*engine_region(), shadow_checks());
    CUmodule module;
    CUresult error = DRIVER(cuModuleLoadData)(&module, text);
    free(text);
    TRY(error);
    TRY(DRIVER(cuModuleGetFunction)(&service->announce, module, "announce"));
    TRY(DRIVER(cuModuleGetFunction)(&service->follow_transfer, module, "follow_transfer"));
    TRY(DRIVER(cuModuleGetFunction)(&service->report_holes, module, "report_holes"));
    return DRIVER(cuEventCreate)(&service->end_of_turn, CU_EVENT_DISABLE_TIMING);
}

static const Service *service_in(uint64_t context)
{
    Service *service = map_get(&services, context), loaded;
    if (service || load_service(&loaded) != CUDA_SUCCESS)
        return service;
    service = NEW(Service);
    *service = loaded;
    map_put(&services, context, service);
    return service;
}

// With the lock.
static bool take_over(const KnownStream *stream, uint64_t context)
{
    CUstreamCaptureMode mode = engine_set_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
    bool is_full = latest_number == TURN_COUNT - 1;
    if ((is_full || stream->id != latest_stream.id) && latest_service &&
        !engine_wait_for_event(latest_service->end_of_turn, LONGEST_WAIT_SECONDS))
        give_up_waiting();
    if (is_full && !has_given_up) {
        shadows_forget_turns();
        precedence_forget_turns();
        staging_check();
        latest_number = 0;
    }
    latest_service = service_in(context);
    latest_stream = *stream;
    if (stream->kind != STREAM_LEGACY)
        turns_note_new_stream();
    engine_set_capture_mode(mode);
    return latest_service && !has_given_up;
}

// Returns with the lock, or false.
static bool begin(const KnownStream *stream, uint64_t context)
{
    struct timespec end = {time(NULL) + LONGEST_WAIT_SECONDS};
    if (has_given_up)
        return false;
    if (pthread_mutex_timedlock(&lock, &end) != 0) {
        give_up_waiting();
        return false;
    }
    if (take_over(stream, context))
        return true;
    pthread_mutex_unlock(&lock);
    // After a kernel's fault nothing loads, and nothing runs either.
    CUresult state = DRIVER(cuStreamQuery)(stream->handle);
    if (state == CUDA_SUCCESS || state == CUDA_ERROR_NOT_READY)
        give_up("the driver does not load the GPU engine's own kernels");
    return false;
}

static void number_turn(Turn turn, Announcement *announcement)
{
    turn.stream_kind = latest_stream.kind;
    pthread_mutex_lock(&history_lock);
    history[++latest_number] = turn;
    pthread_mutex_unlock(&history_lock);
    announcement->unordered = precedence_add(&latest_stream, latest_number);
    announcement->turn = (uint8_t)latest_number;
}

static bool launch(CUfunction kernel, uint64_t blocks, unsigned threads, void *argument)
{
    return DRIVER(cuLaunchKernel)(kernel, (unsigned)blocks, 1, 1, threads, 1, 1, 0,
                                  latest_stream.handle, &argument, NULL) == CUDA_SUCCESS;
}

static void end(void)
{
    DRIVER(cuEventRecord)(latest_service->end_of_turn, latest_stream.handle);
    pthread_mutex_unlock(&lock);
}

bool turns_begin_launch(CUstream stream, Turn turn, Announcement announcement)
{
    KnownStream known;
    uint64_t context;
    if (!precedence_identify(stream, &known) || engine_enter(&context) != CUDA_SUCCESS ||
        !begin(&known, context))
        return false;
    if (turn.kernel && !announcement.is_muted)
        number_turn(turn, &announcement);
    if (has_several_streams || !announcement.turn)
        announcement.quiet = announcement.turn ? 0 : UINT32_MAX;
    announcement.kernel = turn.kernel ? turn.kernel->function->index : UINT32_MAX;
    is_announced = launch(latest_service->announce, 1, 1, &announcement);
    return true;
}

void turns_end_launch(bool is_made)
{
    if (is_made && !is_announced)
        give_up("the driver does not launch the GPU engine's own kernels");
    end();
}

void turns_follow_transfer(CUstream stream, Transfer transfer, uint64_t staged)
{
    KnownStream known;
    uint64_t context,
        words = (transfer.width / sizeof(uint32_t) + 2) * transfer.height * transfer.depth;
    if (!precedence_identify(stream, &known) || engine_enter(&context) != CUDA_SUCCESS ||
        !begin(&known, context)) {
        shadows_forgive();
        return;
    }
    number_turn((Turn){caller()->name, caller_stack()}, &transfer.announcement);
    if (staged && shadow_checks() & CHECKS_RACES)
        staging_watch(latest_number, (Party){caller()->name, caller_stack(), known.kind}, staged,
                      transfer.width);
    transfer.is_to_host &= (shadow_checks() & CHECKS_INIT) != 0;
    bool is_followed = launch(latest_service->follow_transfer,
                              LESSER(words / SERVICE_THREADS + 1, MOST_SERVICE_BLOCKS),
                              SERVICE_THREADS, &transfer);
    if (is_followed && transfer.is_to_host)
        launch(latest_service->report_holes, 1, SERVICE_THREADS, &transfer);
    end();
    if (!is_followed)
        shadows_forgive();
}

void turns_note_new_stream(void)
{
    has_several_streams = true;
}

bool turns_find(unsigned number, Turn *turn)
{
    pthread_mutex_lock(&history_lock);
    *turn = history[number % TURN_COUNT];
    pthread_mutex_unlock(&history_lock);
    return turn->call && !has_given_up;
}

void turns_leave(void)
{
    pthread_mutex_lock(&lock);
    latest_service = NULL;
    pthread_mutex_unlock(&lock);
    precedence_note_all_over();
}
