// The driver's linker. Its result is the PTX of all inputs, which is linked when it is loaded.
#pragma once

#include "device/handle.h"
#include "image/image.h"

typedef struct Linker Linker;

CUresult linker_create(Handle *handle);
CUresult linker_add(Linker *linker, CUjitInputType type, const void *bytes, size_t size);
CUresult linker_complete(Linker *linker, void **image, size_t *size);
CUresult linker_destroy(Linker *linker);

// Like image_read, and also reads what linker_complete made.
Image linker_read_image(const void *bytes, size_t size);
