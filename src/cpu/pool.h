// Threads that help the caller with one task at a time.
#pragma once

#include "base/base.h"

// Runs `task` with index 0 on the calling thread, and with other indices below `count` on helpers
// that wake before that has returned. Returns when all of them have.
void pool_run(unsigned count, void (*task)(unsigned index, void *argument), void *argument);

void pool_after_fork(void);
