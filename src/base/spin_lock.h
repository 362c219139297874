// A lock for sections of a few nanoseconds, and the way to wait for one.
#pragma once

#include <sched.h>
#include <stdatomic.h>

#include "base/base.h"

// Call it once for each failed attempt, counting from 0. It gives the processor up now and then,
// since the thread that is waited for may not be running.
static inline void spin_wait(unsigned attempt)
{
    if (attempt % 128 == 127)
        sched_yield();
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

typedef atomic_bool SpinLock; // zeroed is free

static inline void spin_lock(SpinLock *lock)
{
    for (unsigned attempt = 0; atomic_exchange_explicit(lock, true, memory_order_acquire);)
        while (atomic_load_explicit(lock, memory_order_relaxed))
            spin_wait(attempt++);
}

static inline void spin_unlock(SpinLock *lock)
{
    atomic_store_explicit(lock, false, memory_order_release);
}
