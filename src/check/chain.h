// The history of a pointer: from an argument or a variable, through loads and changes.
#pragma once

#include "check/place.h"

typedef enum { LINK_ARGUMENT, LINK_VARIABLE, LINK_LOAD, LINK_CHANGE } LinkKind;

// One step in a pointer's history.
typedef struct {
    LinkKind kind;
    uint64_t value;              // the pointer that it gave
    uint64_t before;             // the address that was loaded from, or the value that was changed
    Place place;                 // of a load or change
    const PtxVariable *variable; // the variable, or the kernel's parameter
    uint32_t offset;             // in that parameter
} Link;

enum { MOST_LINKS = 6 };

typedef struct {
    Link links[MOST_LINKS]; // the newest first
    unsigned count;
} Chain;

// The newest link of that kind, or NULL.
const Link *chain_first(const Chain *chain, LinkKind kind);

// Adds its steps to the finding, as sites and notes.
void chain_tell(Finding *finding, Places *places, const Chain *chain);
