// Tries the blocks that the finding names, then leaves out ever smaller runs of the others, as
// delta debugging does. The grid keeps its size, so every block computes with the indices that it
// had.
#include "device/shrink.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/map.h"
#include "base/settings.h"
#include "report/channel.h"

enum { MOST_TRIALS = 500, MOST_NAMED = 8, MOST_CLUSTERS = 1 << 27 };

// Shared with the child that runs a trial.
typedef struct {
    uint64_t identity; // of the finding; 0 until the first trial has seen it
    bool is_shown;
    Dim3 named[MOST_NAMED]; // blocks
    unsigned named_count;
} Outcome;

static struct {
    const Launch *launch;
    const char *kind;
    Outcome *outcome;
    unsigned trials, seconds; // the limit of each; 0 for none
} search;

static uint64_t hash_place(const Site *site)
{
    const StackFrame *frame = site->stack;
    return frame && frame->file ? hash_bytes(frame->file, strlen(frame->file), frame->line)
                                : scramble(site->ptx_line);
}

static uint64_t identity_of(const Finding *finding)
{
    uint64_t identity = 0;
    for (const Site *site = finding->sites; site; site = site->next)
        identity += site->incidental ? 0 : hash_place(site);
    return identity | 1;
}

// In the child, which ends as soon as it has the answer.
static void judge(Finding *finding)
{
    Outcome *outcome = search.outcome;
    if (strcmp(finding_kind_name(finding->kind), search.kind) != 0 ||
        (outcome->identity && outcome->identity != identity_of(finding))) {
        finding_free(finding);
        return;
    }
    *outcome = (Outcome){identity_of(finding), true};
    for (const Site *site = finding->sites; site; site = site->next)
        if (site->has_thread && outcome->named_count < MOST_NAMED)
            outcome->named[outcome->named_count++] = site->block;
    _exit(0);
}

static void run_trial(const ClusterList *clusters)
{
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(nowhere, STDOUT_FILENO);
    dup2(nowhere, STDERR_FILENO);
    report_detach();
    report_set_sink(judge);
    settings()->trace = NULL;
    alarm(search.seconds);
    Launch launch = *search.launch;
    launch.only_clusters = clusters->items;
    launch.only_cluster_count = (uint32_t)clusters->count;
    cpu_run(&launch);
}

static bool shows_finding(const ClusterList *clusters)
{
    search.trials++;
    search.outcome->is_shown = false;
    pid_t child = fork();
    if (child == 0) {
        run_trial(clusters);
        _exit(0);
    }
    if (child < 0)
        report_unsupported("cannot start a process for --shrink: %s", strerror(errno));
    else
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return search.outcome->is_shown;
}

// Takes over the candidate. It replaces `clusters` if it is smaller and shows the finding.
static bool try_instead(ClusterList *clusters, ClusterList candidate)
{
    bool is_better =
        candidate.count && candidate.count < clusters->count && shows_finding(&candidate);
    free(is_better ? clusters->items : candidate.items);
    if (is_better)
        *clusters = candidate;
    return is_better;
}

static bool is_named(uint32_t cluster)
{
    Dim3 grid = search.launch->grid, size = search.launch->cluster;
    Dim3 own = dim3_at((Dim3){grid.x / size.x, grid.y / size.y, grid.z / size.z}, cluster);
    for (unsigned at = 0; at < search.outcome->named_count; at++) {
        Dim3 block = search.outcome->named[at];
        if (block.x / size.x == own.x && block.y / size.y == own.y && block.z / size.z == own.z)
            return true;
    }
    return false;
}

static ClusterList those_named(const ClusterList *clusters)
{
    ClusterList named = {0};
    FOR_EACH_ITEM(cluster, clusters)
        if (is_named(*cluster))
            LIST_ADD(&named, *cluster);
    return named;
}

static ClusterList all_but(const ClusterList *clusters, size_t first, size_t count)
{
    ClusterList rest = {0};
    for (size_t at = 0; at < clusters->count; at++)
        if (at < first || at >= first + count)
            LIST_ADD(&rest, clusters->items[at]);
    return rest;
}

// Returns whether it got as far as single clusters, and could leave out none.
static bool leave_out_runs(ClusterList *clusters)
{
    for (size_t run = (clusters->count + 1) / 2;; run = (run + 1) / 2) {
        size_t before = clusters->count;
        for (size_t first = 0; first < clusters->count;) {
            if (search.trials >= MOST_TRIALS)
                return false;
            if (!try_instead(clusters, all_but(clusters, first, run)))
                first += run;
        }
        if (run == 1 && clusters->count == before)
            return true;
    }
}

static bool narrow(ClusterList *clusters)
{
    enum { LEAST_SECONDS = 2, PATIENCE = 4 };
    time_t start = time(NULL);
    size_t before = clusters->count;
    if (!shows_finding(clusters))
        return false; // the replay that follows says so
    // Blocks may wait for ever for those that are left out.
    search.seconds = LEAST_SECONDS + PATIENCE * (unsigned)(time(NULL) - start);
    try_instead(clusters, those_named(clusters));
    if (!leave_out_runs(clusters))
        report_notice("--shrink stopped after %d trials; fewer blocks may do", MOST_TRIALS);
    else if (clusters->count == before)
        report_notice("the launch cannot shrink: the finding needs each of its blocks");
    return clusters->count < before;
}

bool shrink_launch(const Launch *launch, const char *kind, ClusterList *only)
{
    uint64_t count = dim3_volume(launch->grid) / dim3_volume(launch->cluster);
    if (launch->is_cooperative || count > MOST_CLUSTERS) {
        report_notice("the launch cannot shrink: it is %s",
                      launch->is_cooperative ? "cooperative" : "too large");
        return false;
    }
    search.launch = launch;
    search.kind = kind;
    search.outcome =
        mmap(NULL, sizeof(Outcome), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (search.outcome == MAP_FAILED) {
        report_unsupported("there is no memory for --shrink");
        return false;
    }
    settings()->jobs = 1; // so that a trial's outcome depends only on its blocks
    ClusterList clusters = all_but(only, 0, 0);
    for (uint32_t cluster = 0; !only->count && cluster < count; cluster++)
        LIST_ADD(&clusters, cluster);
    bool has_shrunk = narrow(&clusters);
    free(has_shrunk ? only->items : clusters.items);
    if (has_shrunk)
        *only = clusters;
    munmap(search.outcome, sizeof(Outcome));
    return has_shrunk;
}
