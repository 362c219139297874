// Calls that describe a tensor for bulk copies.
#include <string.h>

#include "api/call.h"
#include "memory/tensor_map.h"

static CUresult store(CUtensorMap *result, const TensorMap *map)
{
    const char *flaw = (uintptr_t)result % TENSOR_MAP_ALIGNMENT
                           ? "the CUtensorMap itself must be aligned to 64 bytes"
                           : tensor_map_flaw(map);
    if (flaw)
        return mistake(CUDA_ERROR_INVALID_VALUE,
                       "dimension 0 is the innermost; sizes count elements, and strides count "
                       "bytes and start with dimension 1",
                       "%s", flaw);
    memset(result, 0, sizeof *result);
    memcpy(result, map, sizeof *map);
    return CUDA_SUCCESS;
}

static TensorType type_of(CUtensorMapDataType type)
{
    switch (type) {
    case CU_TENSOR_MAP_DATA_TYPE_FLOAT64:
        return TENSOR_F64;
    case CU_TENSOR_MAP_DATA_TYPE_BFLOAT16:
        return TENSOR_BF16;
    case CU_TENSOR_MAP_DATA_TYPE_FLOAT32_FTZ:
        return TENSOR_F32_FTZ;
    default: // the others have the same numbers
        return (TensorType)LESSER((unsigned)type, TENSOR_TYPE_COUNT);
    }
}

// A number too large for its field becomes one that is still wrong.
static CUresult encode_tiled(CUtensorMap *result, CUtensorMapDataType type, unsigned rank,
                             uint64_t address, const uint64_t *sizes, const uint64_t *strides,
                             const uint32_t *box, const uint32_t *steps,
                             CUtensorMapInterleave interleave, unsigned swizzle, unsigned promotion,
                             unsigned fill)
{
    (void)promotion;
    if (interleave != CU_TENSOR_MAP_INTERLEAVE_NONE)
        return unsupported_with("an interleaved layout");
    if (rank > 1 && !strides)
        return mistake(CUDA_ERROR_INVALID_VALUE, "pass one for each dimension but the first",
                       "the strides are missing");
    TensorMap map = {.address = address,
                     .last_dimension = (uint8_t)LESSER(rank - 1, UINT8_MAX),
                     .type = type_of(type),
                     .swizzle = (uint8_t)LESSER(swizzle, UINT8_MAX),
                     .fills_with_nan = (uint8_t)LESSER(fill, UINT8_MAX)};
    for (unsigned at = 0; rank <= MOST_TENSOR_RANK && at < rank; at++) {
        map.sizes[at] = sizes[at];
        map.box[at] = (uint16_t)LESSER(box[at], UINT16_MAX);
        map.steps[at] = (uint8_t)LESSER(steps[at], UINT8_MAX);
        if (at)
            map.strides[at - 1] = strides[at - 1];
    }
    return store(result, &map);
}

static CUresult replace_address(CUtensorMap *result, uint64_t address)
{
    TensorMap map;
    memcpy(&map, result, sizeof map);
    map.address = address;
    return store(result, &map);
}

const Call tensor_map_calls[] = {
    CALL("cuTensorMapEncodeTiled", "o...o.oo....", encode_tiled),
    CALL("cuTensorMapReplaceAddress", "o.", replace_address),
    {0},
};
