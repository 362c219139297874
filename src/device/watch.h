// The rule for races between the host and work that it has not waited for, on memory that both can
// see. Pages that the work touched are protected, so that the host's access faults. A system call
// fails on such a page instead, so a page that also holds other bytes stays open, and the touched
// bytes are compared later; the same goes for registered memory. Only protection shows a read, so
// there are two exceptions where system calls are unlikely: a page that a kernel wrote part of, and
// a written allocation of a single page.
#pragma once

#include <ucontext.h>

#include "device/history.h"

// Starts to watch what a finished task touched.
void watch_add(const Deed *deed, const Task *task);

// Stops watching the work that `clock` covers.
void watch_release(const WorkClock *clock);
void watch_forget(const Deed *deed);

// Judges a fault inside live pinned or managed memory and opens the page: after an innocent access
// only briefly, if `machine` is given and can step. False if the page cannot be opened.
bool watch_fault(Allocation *allocation, uint64_t address, bool is_write, ucontext_t *machine);

// Compares what is still watched when the program ends.
void watch_finish(void);
void watch_after_fork(void);
