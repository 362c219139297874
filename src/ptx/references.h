// For each register of a function, the instructions that read it and those that write it.
#pragma once

#include "ptx/module.h"

typedef struct PtxReference {
    const PtxInstruction *instruction;
    const struct PtxReference *next; // later in the text
} PtxReference;

typedef struct {
    const PtxReference *readers, *writers; // a guard counts as read
} PtxReferences;

PtxReferences *ptx_references(Arena *arena, const PtxFunction *function);
