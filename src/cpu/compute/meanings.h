// Which lane function gives each computing instruction its meaning.
#pragma once

#include "cpu/compute/form.h"

typedef struct {
    Form form;
    LaneFunction *function;
    bool on_halves;    // the function runs on each half of packed operands
    bool uses_carry;   // it reads or writes the carry flag
    bool ignores_type; // only the width of the registers matters
} Meaning;

// False if the instruction is not one that a lane function stands for.
bool meaning_of(const PtxInstruction *instruction, Meaning *meaning);
