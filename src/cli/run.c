// Runs a program under warpsan and reports what its processes find.
#include <errno.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "cli/cache.h"
#include "cli/commands.h"
#include "cli/complete.h"
#include "cli/environment.h"
#include "cli/gpu.h"
#include "cli/julia.h"
#include "cli/listener.h"
#include "cli/names.h"
#include "cli/processes.h"
#include "cli/python.h"
#include "cli/reporter.h"
#include "cli/reproducing.h"
#include "cli/status.h"
#include "render/characters.h"
#include "render/phrases.h"

enum { STRAGGLER_POLL_MILLISECONDS = 50, QUIET_WAIT_SECONDS = 2 };

typedef struct {
    Arena arena;
    const char *libraries, *command;
    Cache cache;
    Reporter reporter;
    Listener listener;
    Processes processes;
    Symbols symbols;
    LIST(json_t *) tallied; // the finding that each of the shared tallies counts
} Run;

static json_t *describe_process(const Run *run, Arena *arena, pid_t process)
{
    static const char *const rank_variables[] = {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK"};
    json_t *description = json_pack("{s:i, s:o, s:b}", "pid", process, "command",
                                    json_text(process_command(arena, process)), "child",
                                    process != run->processes.program);
    for (size_t i = 0; i < COUNT_OF(rank_variables); i++) {
        const char *rank = getenv(rank_variables[i]);
        if (rank)
            json_object_set_new(description, "rank", json_integer(strtoll(rank, NULL, 10)));
    }
    return description;
}

static Tally tally_for(Run *run, json_t *finding)
{
    for (Tally tally = 0; tally < run->tallied.count; tally++)
        if (run->tallied.items[tally] == finding)
            return tally;
    if (run->tallied.count == TALLY_COUNT)
        return NO_TALLY;
    LIST_ADD(&run->tallied, finding);
    return (Tally)run->tallied.count - 1;
}

// `found` is this occurrence of the finding `kept`, which is not among the findings if suppressed.
static void save_for_test(const Run *run, const char *journal, const json_t *kept,
                          const json_t *found)
{
    FOR_EACH_AT(finding, run->reporter.document.root, "findings")
        if (finding == kept)
            python_save_finding(journal, (unsigned)finding_index, found);
}

static Tally take_finding(Run *run, pid_t sender, Finding *finding, const char *journal)
{
    json_t *completed = complete_finding(&run->symbols, run->libraries, finding);
    json_object_set_new(completed, "processes",
                        json_pack("[o]", describe_process(run, &finding->arena, sender)));
    size_t printed = run->reporter.printed;
    json_t *kept = reporter_add_finding(&run->reporter, json_incref(completed));
    if (journal)
        save_for_test(run, journal, kept, completed);
    json_decref(completed);
    run->listener.counters->findings = count_at(run->reporter.document.root, "findings");
    reporter_print_findings(&run->reporter);
    if (run->reporter.printed > printed) {
        FOR_EACH_AT(site, kept, "sites") {
            const char *hint = site_hint(finding, site);
            if (hint)
                reporter_add_notice(&run->reporter, hint);
        }
    }
    return kept ? tally_for(run, kept) : NO_TALLY;
}

static Tally take_message(void *context, pid_t sender, const Message *message)
{
    Run *run = context;
    if (message->finding)
        return take_finding(run, sender, message->finding, message->name);

    Arena arena = {0};
    const char *name = message->name ? message->name : "";
    const char *text = message->text ? demangle_quoted(&arena, message->text) : "";
    if (message->type == MESSAGE_UNSUPPORTED)
        reporter_add_unsupported(&run->reporter, text);
    else if (message->type == MESSAGE_NOTICE)
        reporter_add_notice(&run->reporter, text);
    else if (message->type == MESSAGE_TRACE)
        reporter_print_trace(&run->reporter, text);
    else if (message->type == MESSAGE_PROGRESS)
        reporter_show_progress(&run->reporter, text);
    else if (message->type == MESSAGE_DROPPED_CHECK)
        reporter_add_dropped_check(&run->reporter, name, text);
    else
        document_add_once(&run->reporter.document, "unchecked_kernels",
                          json_text(demangle(&arena, name)));
    arena_release(&arena);
    return NO_TALLY;
}

static void serve(Run *run, int milliseconds)
{
    listener_serve(&run->listener, run->processes.signals, milliseconds);
    processes_attend(&run->processes);
}

// A process that uses CUDA belongs to the run even if the program did not wait for it. Any other
// may be a server that is meant to stay.
static void wait_for_stragglers(Run *run)
{
    time_t patience = time(NULL) + QUIET_WAIT_SECONDS;
    bool announced = false;
    while (run->processes.has_orphans && listener_has_clients(&run->listener)) {
        if (!announced && time(NULL) >= patience) {
            announced = true;
            reporter_remark(&run->reporter, REMARK_NOTE,
                            "the program has ended; waiting for its processes that use CUDA");
        }
        serve(run, STRAGGLER_POLL_MILLISECONDS);
    }
    // What a process sent just before it was killed.
    patience = time(NULL) + QUIET_WAIT_SECONDS;
    do
        serve(run, 0);
    while (run->listener.connections.count > 0 && time(NULL) < patience);
    if (run->processes.has_orphans && !run->processes.ending_signal)
        reporter_add_notice(&run->reporter, "the program left processes running; what they do "
                                            "from now on is not in this report");
}

static void record_counts(Run *run)
{
    const Counters *counters = run->listener.counters;
    Document *document = &run->reporter.document;
    for (size_t tally = 0; tally < run->tallied.count; tally++)
        add_to_number(run->tallied.items[tally], "count",
                      (json_int_t)(counters->tallies[tally] & INT64_MAX));
    json_int_t unfinished = GREATER(counters->pending_launches, 0);
    document_add_launches(document, (json_int_t)counters->checked_launches,
                          (json_int_t)counters->unchecked_launches + unfinished);
    if (unfinished)
        reporter_add_notice(
            &run->reporter,
            arena_format(&run->arena, "a process ended with %s unfinished and so unchecked",
                         phrase_count(&run->arena, unfinished, "launch", "launches")));
    json_object_set_new(document->root, "cuda_used",
                        json_boolean(counters->cuda_used || counters->checked_launches ||
                                     counters->unchecked_launches || run->tallied.count));
}

static void record_ending(Run *run)
{
    if (run->listener.counters->ran_out_of_memory)
        reporter_add_unsupported(
            &run->reporter, "a process ended because there was no memory left for warpsan's own "
                            "state; try a smaller input, or --checks memory");
    if (run->listener.counters->lost_messages)
        reporter_add_unsupported(&run->reporter,
                                 "a process could not deliver all that it found; it may have been "
                                 "killed, run out of descriptors, or changed its user or network");
    int status = run->processes.wait_status;
    document_add_once(&run->reporter.document, "runs",
                      json_pack("{s:o, s:i, s:i}", "command", json_text(run->command), "pid",
                                run->processes.program,
                                WIFEXITED(status) ? "exit_status" : "signal",
                                WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status)));
}

// Returns the exit status.
static int fail_to_start(Run *run, const char *program, int error)
{
    const char *hint = "";
    if (command_named(program) != COMMAND_RUN)
        hint = arena_format(&run->arena, "; options go after `warpsan %s`", program);
    else if (!strchr(program, '/') && access(program, X_OK) == 0)
        hint = "; write ./ before a program in this folder";
    reporter_add_unsupported(&run->reporter, arena_format(&run->arena, "cannot run %s: %s%s",
                                                          program, strerror(error), hint));
    reporter_finish(&run->reporter);
    return error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}

// Returns the exit status, or VERDICT_CLEAN for the program's own.
static int check_program(Run *run, const Options *options)
{
    Settings chosen = options->settings;
    chosen.shows_progress = reporter_wants_progress(&run->reporter);
    if (!reproducing_prepare_folders(&run->arena, &chosen))
        return STATUS_CANNOT_CHECK;
    char **arguments = options->command == COMMAND_RUN
                           ? options->operands.items
                           : reproducing_command(&run->arena, run->libraries, options);
    run->command =
        options->command == COMMAND_RUN
            ? command_text(&run->arena, arguments)
            : arena_format(&run->arena, "warpsan %s", command_text(&run->arena, arguments + 1));
    run->cache = cache_open(&run->arena);
    environment_prepare(&run->arena, run->libraries, &chosen);
    julia_prepare_environment(&run->arena, run->cache.folder);
    python_prepare(&run->arena, run->libraries, run->cache.folder);
    if (options->settings.engine == ENGINE_GPU)
        gpu_prepare(&run->arena, run->cache.folder);
    int error = processes_start(&run->processes, arguments, &run->listener.counters->program);
    if (error)
        return fail_to_start(run, arguments[0], error);
    while (!run->processes.ended)
        serve(run, -1);
    wait_for_stragglers(run);
    python_finish();
    record_counts(run);
    record_ending(run);
    return reporter_finish(&run->reporter);
}

int command_run(const Options *options)
{
    if (options->settings.engine == ENGINE_GPU && !gpu_is_usable(&options->settings))
        return STATUS_CANNOT_CHECK;
    Run run = {0};
    int status = STATUS_CANNOT_CHECK;
    run.libraries = environment_find_libraries(&run.arena);
    if (run.libraries && reporter_start(&run.reporter, options)) {
        if (listener_open(&run.listener, take_message, &run))
            status = check_program(&run, options);
        listener_close(&run.listener);
        cache_close(&run.cache);
    }
    reporter_release(&run.reporter);
    symbols_release(&run.symbols);
    LIST_FREE(&run.tallied);
    arena_release(&run.arena);
    return status == VERDICT_CLEAN ? processes_imitate_ending(run.processes.wait_status) : status;
}
