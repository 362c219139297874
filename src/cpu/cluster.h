// The life of a cluster and its blocks on one worker.
#pragma once

#include "cpu/state.h"

// NULL if the launch has failed, perhaps for lack of memory for it.
Cluster *cluster_start(Worker *worker, uint32_t number);

// Finished or not, it goes back to the worker's spares.
void cluster_end(Worker *worker, Cluster *cluster);

void cluster_free(Worker *worker, Cluster *cluster);

// Everything in the block's shared memory so far is ordered before all that follows.
void block_forget_accesses(Block *block);

static inline void worker_select_block(Worker *worker, Block *block)
{
    worker->block = block;
    worker->regions = block->regions;
    worker->registers.banks[BANK_BLOCK] = block->specials - BANK_BLOCK;
}

#define FOR_EACH_BLOCK(block, cluster, grid)                                                 \
    for (Block *block = (cluster)->blocks; block < (cluster)->blocks + (grid)->cluster_size; \
         block++)
