// Words what a kernel does through the system calls of the PTX ABI, and its traps.
#pragma once

#include "check/inquiry.h"
#include "memory/allocation.h"

void stop_word_trap(Finding *finding);
void stop_suspect_grid_barrier(Finding *finding); // of causing that trap
void stop_word_assertion(Finding *finding, const char *condition);

// `allocation` is the one nearest to the address, or NULL.
void stop_report_bad_free(Witness *witness, Place place, ThreadId thread, uint64_t address,
                          const Allocation *allocation);
