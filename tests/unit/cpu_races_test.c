// Runs random kernels on the engine, and holds the race check to the reference in support/.
// `cpu_races_test COUNT [FIRST]` runs more of them, or others.
#include <pthread.h>
#include <stdlib.h>

#include "base/list.h"
#include "base/settings.h"
#include "cpu/cpu.h"
#include "memory/allocation.h"
#include "report/channel.h"
#include "support/causality.h"
#include "support/ptx_text.h"

static unsigned long kernel_count = 3000, first_seed;

static pthread_mutex_t findings_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST(Finding *) findings;

static void collect(Finding *finding)
{
    pthread_mutex_lock(&findings_lock);
    LIST_ADD(&findings, finding);
    pthread_mutex_unlock(&findings_lock);
}

typedef struct {
    uint64_t seed;
    Litmus litmus;
    char *text;
    PtxFunction *kernel;
    Allocation *memory, *log;
} Trial;

static void require(const Trial *trial, bool holds, const char *fault, const Finding *finding)
{
    if (holds)
        return;
    fprintf(stderr, "%s", trial->text);
    for (const Site *site = finding ? finding->sites : NULL; site; site = site->next)
        fprintf(stderr, "%s: PTX line %u, block %u, thread %u\n", site->role, site->ptx_line,
                site->block.x, site->thread.x);
    fail_msg("kernel %lu (%u blocks of %u warps, in clusters of %u): %s",
             (unsigned long)trial->seed, trial->litmus.blocks, trial->litmus.warps,
             trial->litmus.cluster, fault);
}

static void launch(Trial *trial)
{
    const Litmus *litmus = &trial->litmus;
    uint64_t arguments[] = {trial->memory->address, trial->log->address};
    memset(trial->memory->bytes, 0, trial->memory->size);
    memset(trial->log->bytes, 0, trial->log->size);
    LaunchOutcome outcome =
        cpu_run(&(Launch){.kernel = trial->kernel,
                          .grid = {litmus->blocks, 1, 1},
                          .block = {32 * (litmus->warps - 1) + LITMUS_LANES, 1, 1},
                          .cluster = {litmus->cluster, 1, 1},
                          .arguments = (const uint8_t *)arguments,
                          .multiprocessors = 16,
                          .resident_blocks = 64});
    require(trial, outcome == LAUNCH_FINISHED, "it did not finish",
            findings.count ? findings.items[0] : NULL);
}

static unsigned actor_at(const Site *site)
{
    return (site->block.x * LITMUS_WARPS + site->thread.x / 32) * LITMUS_LANES +
           site->thread.x % 32;
}

static bool is_true_race(const Causality *causality, const Finding *finding)
{
    const Site *one = finding->sites, *other = one->next;
    if (finding->kind != FINDING_RACE)
        return false;
    return !one->has_thread || // it only counts the repeats of another finding
           causality_races(causality, one->ptx_line - LITMUS_FIRST_LINE, actor_at(one),
                           other->ptx_line - LITMUS_FIRST_LINE, actor_at(other));
}

// Returns whether the kernel raced.
static bool judge(const Trial *trial)
{
    const Reading(*log)[LITMUS_ACTORS] = (const void *)trial->log->bytes;
    bool has_findings = findings.count;
    Causality *causality =
        causality_of(&trial->litmus, log, (Rules){settings()->strict, !has_findings});
    require(trial, has_findings || !causality_has_race(causality), "a race was missed", NULL);
    for (; findings.count; finding_free(findings.items[--findings.count]))
        require(trial, is_true_race(causality, findings.items[findings.count - 1]), "a false alarm",
                findings.items[findings.count - 1]);
    free(causality);
    return has_findings;
}

static bool try_kernel(Trial *trial)
{
    litmus_invent(&trial->litmus, trial->seed);
    size_t size;
    FILE *out = open_memstream(&trial->text, &size);
    litmus_print(out, &trial->litmus);
    fclose(out);
    trial->kernel = kernel_from(trial->text);
    settings()->seed = trial->seed % 2 ? trial->seed : 0;
    settings()->jobs = trial->seed % 16 < 2 ? 2 : 1;
    launch(trial);
    bool has_raced = judge(trial);
    cpu_forget(trial->kernel->module);
    ptx_module_free(trial->kernel->module);
    free(trial->text);
    return has_raced;
}

static void compare(bool strict)
{
    settings()->strict = strict;
    settings()->check_init = false; // the kernels count on memory that starts as zeroes
    report_set_sink(collect);
    findings.count = 0; // a failed test leaves some
    Trial trial = {.memory = allocation_create(ALLOCATION_DEVICE, LITMUS_BYTES, (Actor){0}),
                   .log = allocation_create(ALLOCATION_DEVICE, sizeof(LitmusLog), (Actor){0})};
    unsigned long racy = 0;
    for (trial.seed = first_seed; trial.seed < first_seed + kernel_count; trial.seed++)
        racy += try_kernel(&trial);
    print_message("%lu of %lu kernels race\n", racy, kernel_count);
    assert_in_range(racy, kernel_count / 5, kernel_count - kernel_count / 5);
    allocation_free(trial.memory, (Actor){0});
    allocation_free(trial.log, (Actor){0});
    allocation_collect();
    LIST_FREE(&findings);
}

static void strict_check_agrees_with_the_model(void **state)
{
    (void)state;
    compare(true);
}

static void default_check_agrees_with_its_rules(void **state)
{
    (void)state;
    compare(false);
}

int main(int count, char **arguments)
{
    kernel_count = count > 1 ? strtoul(arguments[1], NULL, 0) : kernel_count;
    first_seed = count > 2 ? strtoul(arguments[2], NULL, 0) : 0;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(strict_check_agrees_with_the_model),
        cmocka_unit_test(default_check_agrees_with_its_rules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
