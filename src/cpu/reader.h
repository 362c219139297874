// Device memory, as a runtime function that one lane has called reads and writes it.
#pragma once

#include "cpu/state.h"

typedef struct {
    Worker *worker;
    const Op *call;
    unsigned lane;
} Reader;

// False if the launch has failed.
bool reader_fetch(const Reader *reader, uint64_t address, unsigned size, uint64_t *value);

// To be freed. It stops at a bad address, or after `most` bytes.
char *reader_string(const Reader *reader, uint64_t address, size_t most);

void reader_store(const Reader *reader, uint64_t address, uint64_t value);
