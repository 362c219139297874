// The values of special registers, and the banks that hold them.
#pragma once

#include "cpu/state.h"

// By what it varies with: BANK_CONSTANT for the launch.
Bank special_bank(PtxSpecial special);
bool special_is_time(PtxSpecial special);

// Whether the program reads that register anywhere.
bool specials_include(const Program *program, PtxSpecial special);

void slot_fill(void *data, PtxWidth width, uint64_t value);

void specials_fill_launch(Grid *grid);
void specials_fill_block(const Grid *grid, Block *block);
void specials_fill_warp(const Grid *grid, Warp *warp, unsigned index);

// Reads the time into the op's first slot. Its offset is the special register.
Handler read_time;
