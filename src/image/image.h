// Finds the PTX in what a program hands to CUDA: PTX text, a fatbin, a fatbin's wrapper or a cubin.
#pragma once

#include "base/arena.h"

typedef enum {
    IMAGE_FINE,
    IMAGE_DAMAGED, // or no image at all
    IMAGE_WITHOUT_PTX,
    IMAGE_TOO_LARGE, // for warpsan's limits, or for the memory that is left
} ImageStatus;

typedef struct {
    const char *text; // not terminated
    size_t size;
} ImageUnit;

typedef struct {
    const char *name;
    uint64_t size; // of a variable
    bool is_kernel;
} ImageSymbol;

typedef struct {
    Arena arena; // owns all below; nothing points into the caller's bytes
    ImageStatus status;
    char message[256]; // unless fine: the damage and its place, or the cubins' architectures
    size_t size;       // of the image; for a wrapper, of its fatbin
    ImageUnit *units;  // several for separately compiled code, to be linked together
    size_t unit_count;
    ImageSymbol *symbols; // without PTX: the kernels and variables of a cubin
    size_t symbol_count;
    const char *notice; // if a GPU would run machine code of another architecture than the PTX's
} Image;

// The image is trusted to be as long as it says. Only then may it be a wrapper, which has pointers.
#define IMAGE_UNKNOWN_SIZE SIZE_MAX

// Takes the newest and most specialized PTX that `architecture` (90 for sm_90) can run, or else the
// oldest there is. Release the result whatever its status.
Image image_read(const void *bytes, size_t size, uint32_t architecture);
void image_release(Image *image);
