// Asynchronous operations. Each takes effect as late as it may: when its thread waits for it or
// exits, or when a thread tests its mbarrier. Its accesses are then judged by what its threads knew
// when they issued it, so that anything in between is a race.
#pragma once

#include "cpu/decode/decoder.h"
#include "cpu/memory/access.h"

// Each kind has its own sequence of groups.
typedef enum {
    ASYNC_COPIES,
    ASYNC_BULK_READS,
    ASYNC_BULK,
    ASYNC_MATRICES,
    ASYNC_UNGROUPED,
    ASYNC_KINDS
} AsyncKind;

// The first member of an operation's own state, which is released with free().
typedef struct Async {
    struct Async *next;
    AsyncKind kind;
    LaneMask lanes; // for which it has not taken effect
    uint32_t groups[WARP_SIZE];
    const struct Mbarrier *mbarrier; // that it signals, or NULL
    Knowledge issued;
    Clock *own_clocks[WARP_SIZE];
    // Takes effect for `lanes`. The worker's warp and block are the issuing ones meanwhile.
    void (*complete)(Worker *worker, struct Async *operation, LaneMask lanes);
} Async;

// For the active lanes. The caller has set `kind`, `mbarrier` and `complete`.
void async_issue(Worker *worker, Async *operation);

// Completes the operations of `kind` that `lanes` of the worker's warp issued before `until`, which
// may be NULL.
void async_complete_earlier(Worker *worker, AsyncKind kind, LaneMask lanes, const Async *until);

// Completes all that signal `mbarrier`, in any warp of the worker's cluster.
void async_complete_signals(Worker *worker, const struct Mbarrier *mbarrier);

// For exiting lanes.
void async_finish(Worker *worker, Warp *warp, LaneMask lanes);

// The block's floor when its oldest operation in flight was issued.
uint32_t async_horizon(const Block *block);

void async_release(Block *block, unsigned warp_count);

// The op's offset is the kind.
Handler async_commit, async_wait;
Handler async_wait_for_all_copies;

Chooser async_choose_copy;
