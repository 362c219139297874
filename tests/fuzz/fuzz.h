// What the fuzz targets share. Each NAME_fuzz.c is built with libFuzzer by scripts/fuzz, and with
// replay.c as a test that runs the inputs in inputs/NAME.
#pragma once

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/base.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// libFuzzer's own mutator, and what it calls instead in a target that has a mutate_*.c.
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other,
                                 size_t other_size, uint8_t *result, size_t most, unsigned seed);

// For the readers that take a path. It is good until the next call.
static inline const char *as_file(const uint8_t *data, size_t size)
{
    static int descriptor;
    static char path[32];
    if (!descriptor) {
        descriptor = memfd_create("input", 0);
        snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    }
    if (ftruncate(descriptor, 0) != 0 || pwrite(descriptor, data, size, 0) != (ssize_t)size)
        __builtin_trap();
    return path;
}
