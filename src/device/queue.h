// Runs all work one piece at a time, in the order of submission, on a thread of its own.
// One lock guards the whole device layer; it is let go while work runs and while a caller waits.
#pragma once

#include "check/stream_race.h"
#include "device/work.h"

void device_lock(void); // the thread cannot be cancelled while it has the lock
void device_unlock(void);
bool device_lock_is_mine(void);

typedef struct Task {
    Work work;
    Context *context;
    StreamKind stream_kind;
    Stamp stamp;
    WorkClock clock;      // what it is ordered after
    bool is_awaited;      // the call that submits it returns only when it is over
    bool may_overlap;     // other work can be unordered with it
    Footprint *footprint; // from its start on, if it needs one
    struct Task *next;
} Task;

// Starts the executor, if it is not there. False if there is no memory for it.
bool queue_open(void);

// Takes over a task that has just got its stamp. It runs after queue_start or a wait.
void queue_append(Task *task);

// Runs copies and the like on the calling thread if nothing is before them, and leaves the rest to
// the executor.
void queue_start(void);

// Called when a call has submitted all its work, for as long a wait as the checks need: while the
// host can see device memory, work has to be over before its pages can be watched. The program
// cannot tell, and it orders nothing.
void queue_linger(void);

// Waits for the work that `clock` covers, and orders the host after it.
void queue_synchronize(const WorkClock *clock);

// The same if that work is over; otherwise false.
bool queue_query(const WorkClock *clock);

// Waits for all work without ordering anything, but gives up on work that waits for the host.
// False if it did.
bool queue_drain(void);

// Waits for the work that has been submitted so far, without ordering anything.
void queue_finish(void);

// Also waits for what other threads submit meanwhile: nothing runs until the lock is let go again.
void queue_await_idle(void);

// Around a call that waits between its submissions. Meanwhile the queue does not count as idle, and
// another thread that would destroy the handle's object has to wait.
void queue_begin_use(Handle handle);
void queue_end_use(Handle handle);
void queue_await_disuse(Handle handle);

// Before a call that may submit work: lets a thread that waits for an idle queue go first.
void queue_give_way(void);

// Releases the contents of freed allocations, now or after the running task.
void queue_collect(void);

bool queue_is_idle(void);
const Task *queue_running(void); // or NULL
bool queue_in_callback(void);    // the calling thread is

void queue_after_fork(void);
