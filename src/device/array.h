// CUDA arrays, and the texture and surface objects that give kernels a view of them.
#pragma once

#include "device/work.h"
#include "memory/texture.h"

enum { MOST_LEVELS = 18 };

// An array, a mipmapped array, or one level of that.
typedef struct {
    Handle handle;
    Context *context;
    CUDA_ARRAY3D_DESCRIPTOR descriptor;
    Texels texels;
    bool is_level;
    Handle levels[MOST_LEVELS]; // of a mipmapped array
} Array;

CUresult texel_format_of(TexelFormat *format, CUarray_format element, unsigned channels);

CUresult array_create(Handle *handle, const CUDA_ARRAY3D_DESCRIPTOR *descriptor);
CUresult array_create_mipmapped(Handle *handle, const CUDA_ARRAY3D_DESCRIPTOR *descriptor,
                                unsigned levels);
CUresult array_destroy(Array *array);
void arrays_destroy(Context *context); // but not their memory

// Where a box starts that must lie in the array. `corner` is in bytes, rows and slices.
CUresult array_place(Place *place, const Array *array, Extent corner, Extent box);

// Bytes that run on from row to row. With only an address it is plain memory.
typedef struct {
    uint64_t address, offset, row_size, pitch;
} Span;

CUresult array_span(Span *span, const Array *array, size_t x, size_t y, size_t size);

// The address of what follows the first `done` bytes. It cuts `size` to what lies there unbroken.
uint64_t span_next(Span span, uint64_t done, uint64_t *size);
