// Tells a deadlock from a wait that will end.
#pragma once

#include "cpu/state.h"

typedef struct Stall {
    atomic_bool is_watching; // some cluster has had an idle turn
    _Atomic uint64_t epoch;  // moves on, from then on, whenever anything happens
    pthread_mutex_t lock;
    unsigned workers, stuck_workers;
    uint64_t stuck_epoch; // that `stuck_workers` counts for
} Stall;

void stall_join(Worker *worker);
void stall_leave(Worker *worker);

// After a turn that did not finish the cluster.
void stall_watch(Worker *worker, Cluster *cluster, bool has_progress);

// Ends the launch with a deadlock if no worker can get on. `has_hope` if this one still might.
void stall_after_round(Worker *worker, bool has_progress, bool has_hope);

// Ends the launch because these clusters' threads wait for ever.
void stall_report(Worker *worker, Cluster *const *clusters, size_t count);

// For a strong read or an mbarrier test, with a hash of all that it saw. Makes the strand yield if
// it saw the same before, and then returns the spin to fill in.
Spin *stall_note_poll(Worker *worker, const Op *op, uint64_t seen);
