// The store of captured PTX: what a compiler was given, found by the cubin that it made of it.
// It needs only libc, as the loader writes to it too.
//
// An entry is the file $WARPSAN_CACHE/ptx/CRC-SIZE. It holds the cubin and then each unit of PTX
// with a NUL after it. Zero bytes at the cubin's end do not count, since compilers pad it; CRC is
// zlib's CRC-32 of the rest as 8 hexadecimal digits, and SIZE its size in decimal. Entries are
// renamed into place, so any number of processes may share the store.
#pragma once

#include "image/image.h"

// The launcher sets it to a writable folder that, where possible, outlives the run.
#define CACHE_VARIABLE "WARPSAN_CACHE"

// Its folder for copies of source that was compiled from memory or from a temporary file.
#define KEPT_SOURCES "sources"

// False if there is no store, or it cannot be written.
bool captured_put(const void *cubin, size_t size, const ImageUnit *units, size_t count);

// The units, each ended by a NUL, in `*units_size` bytes that the caller frees. NULL if unknown.
char *captured_find(const void *cubin, size_t size, size_t *units_size);

// Keeps a copy of a source text, named after `name` if that is given. Returns its path, which the
// caller frees, or NULL.
char *captured_keep_source(const char *text, const char *name);
