// Reads whole files. It needs only libc, as the loader uses it too.
#pragma once

#include <stddef.h>

// The contents of a regular file and a NUL after them, for the caller to free. NULL on failure,
// with errno set.
char *file_read(const char *path, size_t *size);
