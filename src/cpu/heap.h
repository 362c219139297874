// malloc and free in device code.
#pragma once

#include <pthread.h>

#include "cpu/builtins.h"

// What a launch has freed. Its memory is given back while all workers pause.
typedef struct Garbage {
    pthread_mutex_t lock;
    pthread_cond_t is_collected;
    LIST(Worker *) workers;
    unsigned running; // those of them that have neither paused nor left
    uint64_t collections;
    _Atomic uint64_t bytes;
} Garbage;

#define NO_GARBAGE                                          \
    {                                                       \
        PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER \
    }

Builtin heap_allocate, heap_free;

// Around all that a worker does in a launch.
void heap_join(Worker *worker);
void heap_leave(Worker *worker);

// Between ops, with no lock held.
void heap_pause_if_due(const Grid *grid);
