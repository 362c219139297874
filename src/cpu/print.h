// printf in device code.
#pragma once

#include "cpu/state.h"

// Reads device memory for a runtime function that one lane has called.
typedef struct {
    Worker *worker;
    const Op *call;
    unsigned lane;
} Reader;

// False if the launch has failed.
bool reader_fetch(const Reader *reader, uint64_t address, unsigned size, uint64_t *value);

// To be freed. It stops at a bad address, or after `most` bytes.
char *reader_string(const Reader *reader, uint64_t address, size_t most);

// Returns the number of arguments that the format took.
int print_formatted(const Reader *reader, uint64_t format, uint64_t arguments);

void print_after_fork(void);
