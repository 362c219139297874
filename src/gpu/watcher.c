// Polls the mailbox: often just after a question, and about once a millisecond otherwise.
#include "gpu/watcher.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "check/dialect.h"
#include "check/stop.h"
#include "gpu/hearing.h"
#include "gpu/records.h"
#include "gpu/shadow/turns.h"
#include "gpu/shadow/verdicts.h"
#include "gpu/unfinished.h"
#include "report/channel.h"

enum { SHORTEST_NAP_MICROSECONDS = 4, LONGEST_NAP_MICROSECONDS = 1024 };

static atomic_bool has_ended_launch;

static Dim3 dim3_of(const uint32_t values[3])
{
    return (Dim3){values[0], values[1], values[2]};
}

static uint32_t linear_index(const uint32_t index[3], const uint32_t size[3])
{
    return index[0] + size[0] * (index[1] + size[1] * index[2]);
}

static void report_stop(Hearing *hearing)
{
    Finding *finding = witness_notice(&hearing->witness, FINDING_TRAP, hearing->place, 0, 1);
    witness_site(&hearing->witness, finding, "trapped", hearing->place, hearing->thread);
    if (hearing->probe->kind == PROBE_ASSERTION)
        stop_word_assertion(finding, hearing->question->text);
    else
        stop_word_trap(finding);
    witness_submit(&hearing->witness, finding);
    has_ended_launch = true;
}

static void report_bad_free(Hearing *hearing)
{
    Allocation block;
    uint64_t address = hearing->question->address;
    const Allocation *allocation = hearing_object_near(hearing, address, &block);
    stop_report_bad_free(&hearing->witness, hearing->place, hearing->thread, address, allocation);
}

static uint32_t judge(Hearing *hearing, Bounds *allowed)
{
    static void (*const verdicts[TOPIC_COUNT])(Hearing *) = {
        [TOPIC_RACE] = verdict_on_race,         [TOPIC_UNDEFINED] = verdict_on_undefined,
        [TOPIC_BARRIERS] = verdict_on_barriers, [TOPIC_OUTSIDER] = verdict_on_outsider,
        [TOPIC_LOG] = verdict_on_log,           [TOPIC_HOLES] = verdict_on_holes,
        [TOPIC_SHORTAGE] = verdict_on_shortage};
    uint32_t topic = hearing->question->topic;
    records_lock();
    if (topic != TOPIC_MEMORY)
        verdicts[topic](hearing);
    else if (hearing->probe->kind == PROBE_ACCESS)
        hearing->answer = hearing_judge_access(hearing, allowed);
    else if (hearing->probe->kind == PROBE_FREE)
        report_bad_free(hearing);
    else
        report_stop(hearing);
    records_unlock();
    return hearing->answer;
}

// A turn says exactly which launch it is. Without one, the latest that fits is the best guess.
static GpuKernel asking_kernel(const Hearing *hearing)
{
    const PtxFunction *function = hearing->probe->instruction->function;
    GpuKernel kernel = program_running_kernel(hearing->program, function);
    Turn turn;
    if (hearing->question->topic == TOPIC_MEMORY || !turns_find(hearing->question->turn, &turn) ||
        !turn.kernel || !program_reaches(turn.kernel->function, function))
        return kernel;
    return (GpuKernel){turn.kernel->name, hearing->program, .function = turn.kernel->function,
                       .launched = turn.stack};
}

static uint32_t answer(Mailbox *mailbox)
{
    const Question *question = &mailbox->question;
    Hearing hearing = {.question = question, .log = mailbox->log};
    if (!question->probe && (question->topic == TOPIC_RACE || question->topic == TOPIC_HOLES))
        return judge(&hearing, NULL);
    hearing.probe = program_find_probe(question->probe, &hearing.program);
    if (!hearing.probe || question->topic >= TOPIC_COUNT) {
        report_unsupported("a kernel has overwritten the GPU engine's own state");
        return ANSWER_ILLEGAL_ADDRESS;
    }
    hearing.kernel = asking_kernel(&hearing);
    Inquiry inquiry = {.kernel = hearing.kernel.function,
                       .races_by_design = dialect_races_by_design(hearing.kernel.function),
                       .grid = dim3_of(question->grid),
                       .block = dim3_of(question->block),
                       .cluster = {1, 1, 1},
                       .launched = hearing.kernel.launched,
                       .places = &hearing.program->places,
                       .lock = PTHREAD_MUTEX_INITIALIZER};
    hearing.witness.inquiry = &inquiry;
    hearing.place = program_place(hearing.program, hearing.probe->instruction);
    hearing.thread = (ThreadId){linear_index(question->block_index, question->grid),
                                linear_index(question->thread_index, question->block)};
    uint32_t verdict = judge(&hearing, &mailbox->allowed);
    witness_leave(&hearing.witness);
    inquiry_close(&inquiry);
    return verdict;
}

static void *watch(void *argument)
{
    Mailbox *mailbox = argument;
    for (unsigned nap = LONGEST_NAP_MICROSECONDS;;
         nap = LESSER(2 * nap, LONGEST_NAP_MICROSECONDS)) {
        usleep(nap);
        uint32_t number = __atomic_load_n(&mailbox->asked, __ATOMIC_ACQUIRE);
        if (number == mailbox->answered)
            continue;
        mailbox->answer = answer(mailbox);
        if (mailbox->answer != ANSWER_GO_ON)
            has_ended_launch = true;
        if (has_ended_launch)
            unfinished_settle();
        __atomic_store_n(&mailbox->answered, number, __ATOMIC_RELEASE);
        nap = SHORTEST_NAP_MICROSECONDS;
    }
    return NULL;
}

// The program's signals are not for this thread.
bool watcher_start(Mailbox *mailbox)
{
    sigset_t all, present;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &present);
    bool has_started = pthread_create(&thread, NULL, watch, mailbox) == 0;
    pthread_sigmask(SIG_SETMASK, &present, NULL);
    if (has_started)
        pthread_detach(thread);
    return has_started;
}

bool watcher_has_ended_launch(void)
{
    return has_ended_launch;
}

bool watcher_note_ended_launch(void)
{
    unfinished_settle();
    return atomic_exchange(&has_ended_launch, true);
}

void watcher_reset(void)
{
    has_ended_launch = false;
}
