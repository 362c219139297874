// Finds dynamic shared arrays that overlap: a read through one view, of bytes that were written
// through it and then overwritten through another.
#pragma once

#include "check/inquiry.h"

// A way into dynamic shared memory: a symbol, or a pointer to it with an origin of its own.
typedef struct {
    const PtxVariable *symbol;
    uint64_t slot;   // names the memory or parameter that the pointer was read from; 0 if none
    uint64_t family; // two slots are different views only within one family
} View;

// The state of one block's dynamic shared memory.
typedef struct Aliasing Aliasing;

Aliasing *aliasing_new(uint32_t size);
void aliasing_free(Aliasing *aliasing);

typedef struct {
    View view;
    Place place;
    ThreadId thread;
    uint32_t offset, size;
} ViewAccess;

void aliasing_read(Aliasing *aliasing, const ViewAccess *access);
void aliasing_write(Aliasing *aliasing, const ViewAccess *access);

// The kernel declares an array that ends at byte `end`. Where the compiler has merged the accesses
// to two arrays, nothing else is left to show that they overlap.
void aliasing_declare(Aliasing *aliasing, Place place, ThreadId thread, uint64_t end);

// Reports what the block did, which takes knowing how far each array reaches, and starts afresh.
void aliasing_end_block(Aliasing *aliasing, Witness *witness);
