// printf in device code.
#pragma once

#include "cpu/reader.h"

// Returns the number of arguments that the format took.
int print_formatted(const Reader *reader, uint64_t format, uint64_t arguments);

void print_after_fork(void);
