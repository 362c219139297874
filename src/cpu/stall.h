// Tells a deadlock from a wait that will end.
#pragma once

#include "cpu/state.h"

typedef struct Stall {
    atomic_bool is_watching; // some cluster has had an idle turn
    _Atomic uint64_t epoch;  // moves on, from then on, whenever anything happens
    pthread_mutex_t lock;
    unsigned workers, stuck_workers;
    uint64_t stuck_epoch; // that `stuck_workers` counts for
    Waits waits;          // of their threads
} Stall;

void stall_join(Worker *worker);
void stall_leave(Worker *worker);

// After a turn that did not finish the cluster. Returns whether it counts as progress.
bool stall_watch(Worker *worker, Cluster *cluster, bool has_changed_memory);

// Ends the launch with a deadlock if no worker can get on. `has_hope` if this one still might.
void stall_after_round(Worker *worker, bool has_progress, bool has_hope);

// Ends the launch because every thread of the cluster waits at some barrier.
void stall_report_stalemate(Worker *worker, Cluster *cluster);

// Adds where each of the block's threads is.
void stall_list_waiters(Waits *waits, Block *block);

// For a strong read or an mbarrier test, with a hash of all that it saw. If it saw the same before,
// returns the spin to fill in, and makes the strand yield unless it has done other work meanwhile.
Spin *stall_note_poll(Worker *worker, const Op *op, uint64_t seen);
