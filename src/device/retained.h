// What lives for as long as a graph, or a copy of one, refers to it: the program's user objects,
// the conditions of conditional nodes, and the memory of allocation nodes.
#pragma once

#include "device/work.h"

typedef struct {
    uint64_t references;
    uint64_t held_by_program; // of those, the ones that no graph holds
    Handle handle;            // of a user object
    Callback destructor;
    uint64_t memory, condition; // addresses, or 0
    bool has_default;           // each launch gives the condition this value first:
    uint32_t default_value;
} Retained;

typedef LIST(Retained *) References; // an entry for each

Retained *retained_new(Retained retained);
void retained_release(Retained *retained, uint64_t count);

void references_add(References *references, Retained *retained);
void references_add_all(References *references, const References *added);
bool references_remove(References *references, Retained *retained); // false if there is none
void references_release(References *references);
