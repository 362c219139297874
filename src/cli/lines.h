// Reads a text file by lines, however it was saved: with LF, CRLF or CR, with or without a
// byte-order mark or a final newline.
#pragma once

#include <stdio.h>

#include "base/base.h"

enum { LINE_CAPACITY = 32 << 10 };

typedef struct {
    FILE *file;
    char *text;    // without its ending, and cut to the capacity
    size_t length; // before the cut
    long long number;
} Lines;

// Both return false with errno set if the file cannot be read.
bool lines_open(Lines *lines, const char *path);
bool lines_close(Lines *lines);

bool lines_next(Lines *lines);
