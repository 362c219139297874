// Memory that the program has freed and the engine still holds. Safe under threads.
#pragma once

#include <stdint.h>

// Releases what had to wait for work in a stream, if that is over.
void frees_catch_up(void);

// Forgets what an ended context held.
void frees_leave(uint64_t context);
