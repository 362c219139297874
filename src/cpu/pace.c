// Whichever worker first sees that a time has come acts on it.
#include "cpu/pace.h"

#include <inttypes.h>
#include <time.h>

#include "base/settings.h"
#include "cpu/cluster.h"
#include "cpu/stall.h"
#include "cpu/warp.h"
#include "report/channel.h"

enum { SECOND = 1000, QUIET_TIME = 2 * SECOND, PROGRESS_INTERVAL = SECOND / 4 };

static uint64_t milliseconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec / 1000000;
}

bool pace_begin(Pace *pace, bool is_child)
{
    static uint64_t family_start;
    const Settings *chosen = settings();
    if (!chosen->timeout && !chosen->shows_progress)
        return false;
    pace->start = milliseconds_now();
    family_start = is_child ? family_start : pace->start;
    pace->deadline = chosen->timeout ? family_start + chosen->timeout * SECOND : 0;
    pace->next_progress = chosen->shows_progress ? pace->start + QUIET_TIME : UINT64_MAX;
    return true;
}

// Roughly: what other workers have claimed counts as started.
static uint32_t started_blocks(const Worker *worker)
{
    const Grid *grid = worker->grid;
    uint32_t claimed = LESSER(grid->next_cluster, grid->cluster_count);
    uint32_t waiting = worker->end_claimed - LESSER(worker->next_claimed, worker->end_claimed);
    return (claimed - waiting) * grid->cluster_size;
}

static void time_out(Worker *worker)
{
    const Grid *grid = worker->grid;
    if (!worker_fail(worker, LAUNCH_DEADLOCKED))
        return;
    Waits waits = {.unstarted_blocks =
                       grid->cluster_count * grid->cluster_size - started_blocks(worker),
                   .seconds = (unsigned)settings()->timeout};
    FOR_EACH_ITEM(cluster, &worker->resident)
        FOR_EACH_BLOCK(block, *cluster, grid)
            stall_list_waiters(&waits, block);
    waits_report_timeout(&worker->witness, &waits);
}

void pace_check(Worker *worker)
{
    const Grid *grid = worker->grid;
    Pace *pace = grid->pace;
    uint64_t now = milliseconds_now();
    uint64_t due = atomic_load_explicit(&pace->next_progress, memory_order_relaxed);
    if (pace->deadline && now >= pace->deadline) {
        time_out(worker);
    } else if (now >= due && atomic_compare_exchange_strong(&pace->next_progress, &due,
                                                            now + PROGRESS_INTERVAL)) {
        pace->has_shown_progress = true;
        report_progress("%" PRIu64 " s, block %u of %u, in `%s`", (now - pace->start) / SECOND,
                        started_blocks(worker), grid->cluster_count * grid->cluster_size,
                        grid->launch->kernel->name);
    }
}

void pace_end(const Pace *pace)
{
    if (pace->has_shown_progress)
        report_progress("%s", "");
}
