// Barriers of a block and of a cluster.
#pragma once

#include "cpu/state.h"

// The extra of a block barrier's op.
typedef struct {
    const Operand *number, *count; // the count may be NULL
    bool waits, reduces;
    bool is_strict; // the whole block must wait at this very instruction
} BarrierForm;

Handler barrier_arrive, cluster_barrier_arrive, cluster_barrier_wait;

// For a handler whose op has a BarrierForm, and which knows the number itself.
const Op *barrier_arrive_at(Worker *worker, const Op *op, unsigned number);

// `lanes` of the running warp have exited, and count as arrived from now on.
void barrier_after_exit(Worker *worker, LaneMask lanes);

// Every thread of the cluster waits at some barrier. Reports that, and ends the launch.
void barrier_break_stalemate(Worker *worker, Cluster *cluster);
