// What the readers of fatbins and cubins share.
#pragma once

#include <string.h>

#include "base/list.h"
#include "image/image.h"

// The most that one image may hold or unpack to, and the most units that a wrapper may list.
#define MOST_IMAGE_BYTES (UINT64_C(4) << 30)
enum { MOST_UNPACKED_BYTES = 1 << 30, MOST_UNITS = 1 << 16 };

typedef struct {
    const uint8_t *start;
    size_t size;
} Bytes;

static inline bool bytes_hold(Bytes bytes, uint64_t offset, uint64_t size)
{
    return offset <= bytes.size && size <= bytes.size - offset;
}

// A little-endian number, in bytes that are known to hold it.
static inline uint64_t bytes_number(Bytes bytes, size_t offset, size_t size)
{
    uint64_t number = 0;
    memcpy(&number, bytes.start + offset, size);
    return number;
}

typedef struct {
    Image image;
    uint32_t architecture;
    size_t unpacked;
    bool has_seen_ptx; // in a fatbin
    LIST(ImageUnit) units;
    LIST(ImageSymbol) symbols;
    LIST(uint32_t) cubin_architectures;
} ImageReader;

// These return false once the image has proved damaged or too large.
bool image_damaged(ImageReader *reader, const char *format, ...) PRINTF_LIKE(2, 3);
bool image_too_large(ImageReader *reader, const char *what);
bool image_read_fatbin(ImageReader *reader, Bytes bytes, size_t *size);
bool image_read_cubin(ImageReader *reader, Bytes bytes, size_t *size);

void image_note_cubin(ImageReader *reader, uint32_t architecture);
