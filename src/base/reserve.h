// Memory that is held back, so that running out of it ends a piece of work and not the process.
//
// When the system refuses an allocation, a part of the reserve is given back and the allocation is
// made after all. Its thread is then *short*, and has to end its work before it needs much more.
// So small allocations need no check; work that goes on for long asks whether it is short; and
// whatever can be larger than a few MiB asks for room first, or uses try_allocate.
//
// A process that never calls reserve_start, such as the launcher, always has room.
#pragma once

#include "base/base.h"

// For so many threads at work at once. False if there is no memory for it.
bool reserve_start(unsigned threads);

// Before a piece of work. The thread is short afterwards only if too little of the reserve is left
// and it cannot be refilled; then the result is false.
bool reserve_renew(void);

bool reserve_is_short(void);

// Whether the thread is not short, and `size` bytes can be had now. If not, it is short.
bool reserve_has_room(size_t size);

// The alarm, unless NULL, is called whenever this thread runs short: inside an allocation, and with
// any lock held.
void reserve_set_alarm(void (*alarm)(void *argument), void *argument);

// Makes the thread short. The second also gives a part back, and is false if none is left.
void reserve_note_shortage(void);
bool reserve_spend(void);
