// What warpsan keeps in a CUtensorMap, which is opaque (PTX ISA 5.5.8). Kernels also build one from
// zeroes with tensormap.replace, so fields are numbered as that instruction numbers them.
#pragma once

#include "base/base.h"

enum { TENSOR_MAP_BYTES = 128, TENSOR_MAP_ALIGNMENT = 64, MOST_TENSOR_RANK = 5 };
enum { LARGEST_BOX_SIDE = 256, LONGEST_TENSOR_STEP = 8, TENSOR_ALIGNMENT = 16 };

typedef enum __attribute__((packed)) {
    TENSOR_U8,
    TENSOR_U16,
    TENSOR_U32,
    TENSOR_S32,
    TENSOR_U64,
    TENSOR_S64,
    TENSOR_F16,
    TENSOR_F32,
    TENSOR_F32_FTZ,
    TENSOR_F64,
    TENSOR_BF16,
    TENSOR_TF32,
    TENSOR_TF32_FTZ,
    TENSOR_TYPE_COUNT
} TensorType;

// Dimension 0 is the innermost.
typedef struct {
    uint64_t address;
    uint64_t unused; // libraries clear a bit here, to work round a fault of NVIDIA's driver
    uint64_t sizes[MOST_TENSOR_RANK];       // in elements
    uint64_t strides[MOST_TENSOR_RANK - 1]; // in bytes, from dimension 1 on
    uint16_t box[MOST_TENSOR_RANK];
    uint8_t steps[MOST_TENSOR_RANK];
    uint8_t last_dimension;
    TensorType type;
    uint8_t interleave;
    uint8_t swizzle; // 1, 2 or 3 for a span of 32, 64 or 128 bytes
    uint8_t fills_with_nan;
} TensorMap;

_Static_assert(sizeof(TensorMap) <= TENSOR_MAP_BYTES, "it lives in a CUtensorMap");

unsigned tensor_element_size(TensorType type);

// The rule that the map breaks, or NULL.
const char *tensor_map_flaw(const TensorMap *map);
