// The checked process's end of the channel that protocol.h describes.
#include "report/channel.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/shm.h>
#include <unistd.h>

#include "base/map.h"
#include "report/protocol.h"

static Counters private_counters; // without a launcher
static Counters *shared_counters = &private_counters;
static uint64_t run; // 0 without a launcher
static void (*_Atomic finding_sink)(Finding *finding);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Map already_sent; // by a message's hash: the counter that takes its repeats
static _Atomic uint64_t ignored_repeats;
static LIST(char) trace; // not yet sent

static _Atomic uint32_t kinds_found; // a bit each
_Static_assert(FINDING_KIND_COUNT <= 32, "kinds_found has a bit for each kind");
static const char *_Atomic novelty;

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void release_lock(void)
{
    pthread_mutex_unlock(&lock);
}

// A child speaks for itself, so that a finding names every process that had it.
static void start_afresh(void)
{
    map_release(&already_sent);
    already_sent = (Map){0};
    trace.count = 0;
    release_lock();
}

static void tell_of_exhaustion(void)
{
    shared_counters->ran_out_of_memory = true;
}

static void attach(void)
{
    allocate_set_last_words(tell_of_exhaustion);
    const char *channel = getenv(CHANNEL_VARIABLE);
    if (!channel)
        return;
    char *rest;
    int segment = (int)strtol(channel, &rest, 10);
    run = *rest == ':' ? strtoull(rest + 1, NULL, 10) : 0;
    Counters *attached = shmat(segment, NULL, 0);
    if ((intptr_t)attached == -1)
        return;
    if (attached->run == run)
        shared_counters = attached;
    else
        shmdt(attached);
}

// Before other constructors, so that fork takes this innermost lock after theirs.
__attribute__((constructor(101))) static void guard_against_fork(void)
{
    pthread_atfork(take_lock, release_lock, start_afresh);
}

static Counters *counters(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, attach);
    return shared_counters;
}

static bool exchange(int connection, const Bytes *bytes, Tally *tally)
{
    struct sockaddr_un address;
    socklen_t length = channel_address(run, &address);
    if (TEMP_FAILURE_RETRY(connect(connection, (struct sockaddr *)&address, length)) != 0)
        return false;
    for (size_t done = 0; done < bytes->count;) {
        ssize_t sent = TEMP_FAILURE_RETRY(
            send(connection, bytes->items + done, bytes->count - done, MSG_NOSIGNAL));
        if (sent < 0)
            return false;
        done += (size_t)sent;
    }
    shutdown(connection, SHUT_WR);
    return TEMP_FAILURE_RETRY(recv(connection, tally, sizeof *tally, MSG_WAITALL)) == sizeof *tally;
}

static bool deliver(const Message *message, Tally *tally)
{
    int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connection < 0)
        return false;
    Bytes bytes = {0};
    message_encode(message, &bytes);
    bool delivered = exchange(connection, &bytes, tally);
    LIST_FREE(&bytes);
    close(connection);
    return delivered;
}

// With no launcher in reach, the essentials still must not go unsaid.
static void print_directly(const Message *message)
{
    const Finding *finding = message->finding;
    if (finding)
        dprintf(STDERR_FILENO, "error[%s]: %s\n", finding_kind_name(finding->kind),
                finding->message ? finding->message : "");
    else if (message->text)
        dprintf(STDERR_FILENO, "warpsan: %s\n", message->text);
}

// Returns the counter for repeats of the message, or NULL if each must be sent.
static _Atomic uint64_t *send_message(const Message *message)
{
    Counters *shared = counters();
    Tally tally;
    if (!run || !deliver(message, &tally)) {
        shared->lost_messages++;
        print_directly(message);
        return &ignored_repeats;
    }
    if (!message->finding)
        return &ignored_repeats;
    return tally < TALLY_COUNT && shared != &private_counters ? &shared->tallies[tally] : NULL;
}

static void send_or_count(const Message *message, uint64_t hash, uint64_t count)
{
    take_lock();
    _Atomic uint64_t *repeats = map_get(&already_sent, hash);
    release_lock();
    if (repeats) {
        *repeats += count;
        return;
    }
    int saved_errno = errno;
    repeats = send_message(message);
    errno = saved_errno;
    if (repeats) {
        take_lock();
        map_put(&already_sent, hash, (void *)repeats);
        release_lock();
    }
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return text ? hash_bytes(text, strlen(text), seed) : scramble(seed + 1);
}

// Covers all that the launcher merges and suppresses by, so equal hashes share one fate.
static uint64_t hash_finding(const Finding *finding)
{
    uint64_t hash = hash_text(finding->kernel, MESSAGE_TYPE_COUNT + finding->kind);
    bool placed = false;
    for (const Site *site = finding->sites; site; site = site->next) {
        if (site->incidental)
            continue;
        placed = true;
        hash = scramble(scramble(hash + site->ptx_line) + (uintptr_t)site->host);
        for (const StackFrame *frame = site->stack; frame; frame = frame->outer)
            hash = hash_text(frame->function, hash_text(frame->file, hash + frame->line));
    }
    return placed ? hash : hash_text(finding->message, hash);
}

void report_finding(Finding *finding)
{
    void (*sink)(Finding *) = finding_sink;
    if (sink) {
        sink(finding);
        return;
    }
    report_flush_trace();
    kinds_found |= UINT32_C(1) << finding->kind;
    uint64_t known = counters()->findings;
    const char *journal = getenv(JOURNAL_VARIABLE);
    send_or_count(&(Message){.type = MESSAGE_FINDING, .name = journal, .finding = finding},
                  hash_text(journal, hash_finding(finding)), finding->count);
    if (counters()->findings != known && dim3_volume(finding->block_size) && !novelty)
        novelty = finding_kind_name(finding->kind);
    finding_free(finding);
}

static void send_once(MessageType type, const char *name, const char *text)
{
    send_or_count(&(Message){.type = type, .name = name, .text = text},
                  hash_text(name, hash_text(text, type)), 0);
}

PRINTF_LIKE(2, 0)
static void send_formatted(MessageType type, const char *format, va_list arguments)
{
    Arena arena = {0};
    send_once(type, NULL, arena_vformat(&arena, format, arguments));
    arena_release(&arena);
}

void report_unsupported(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    send_formatted(MESSAGE_UNSUPPORTED, format, arguments);
    va_end(arguments);
}

void report_notice(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    send_formatted(MESSAGE_NOTICE, format, arguments);
    va_end(arguments);
}

void report_dropped_check(const char *check, const char *reason)
{
    send_once(MESSAGE_DROPPED_CHECK, check, reason);
}

void report_cuda_used(void)
{
    Counters *shared = counters();
    if (!atomic_load_explicit(&shared->cuda_used, memory_order_relaxed))
        shared->cuda_used = true;
    if (UNLIKELY(run && shared == &private_counters))
        report_unsupported("a process cannot reach the launcher's shared memory, so its launches "
                           "are not counted; start warpsan as the same user and in the same "
                           "container as the program");
}

void report_checked_launch(void)
{
    counters()->checked_launches++;
}

void report_unchecked_launch(const char *kernel)
{
    counters()->unchecked_launches++;
    send_once(MESSAGE_UNCHECKED, kernel, NULL);
}

void report_pending_launches(int change)
{
    counters()->pending_launches += change;
}

void report_set_sink(void (*sink)(Finding *finding))
{
    finding_sink = sink;
}

bool report_from_child_process(void)
{
    pid_t program = counters()->program;
    return program && program != getpid();
}

const char *report_take_novelty(void)
{
    return atomic_exchange(&novelty, NULL);
}

bool report_has_found(const char *kind)
{
    for (FindingKind known = 0; known < FINDING_KIND_COUNT; known++)
        if (strcmp(finding_kind_name(known), kind) == 0)
            return kinds_found >> known & 1;
    return false;
}

void report_detach(void)
{
    counters();
    shared_counters = &private_counters;
    run = 0;
}

void report_trace(const char *format, ...)
{
    enum { PIECE_BYTES = 32 << 10 };
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        return;
    take_lock();
    for (int at = 0; at < length; at++)
        LIST_ADD(&trace, text[at]);
    bool is_due = trace.count >= PIECE_BYTES && trace.items[trace.count - 1] == '\n';
    release_lock();
    free(text);
    if (is_due)
        report_flush_trace();
}

void report_flush_trace(void)
{
    take_lock();
    char *text = trace.count ? strndup(trace.items, trace.count) : NULL;
    trace.count = 0;
    release_lock();
    if (text)
        send_message(&(Message){.type = MESSAGE_TRACE, .text = text});
    free(text);
}

void report_progress(const char *format, ...)
{
    Arena arena = {0};
    va_list arguments;
    va_start(arguments, format);
    Message message = {.type = MESSAGE_PROGRESS, .text = arena_vformat(&arena, format, arguments)};
    va_end(arguments);
    deliver(&message, &(Tally){0});
    arena_release(&arena);
}
