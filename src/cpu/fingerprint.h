// Hashes of all that decides what a cluster's threads do next, but for global memory.
#pragma once

#include "cpu/state.h"

// Where its strands are, and the registers that steer their loops.
uint64_t fingerprint_of_registers(Worker *worker, Cluster *cluster);

// Its shared and local memory, and the registers from which those loops compute what they store.
uint64_t fingerprint_of_memory(Worker *worker, Cluster *cluster);

// Drops what the worker has learned about loops.
void fingerprint_release(Worker *worker);
