// The rules for tensor maps, as the manual of cuTensorMapEncodeTiled gives them.
#include "memory/tensor_map.h"

unsigned tensor_element_size(TensorType type)
{
    switch (type) {
    case TENSOR_U8:
        return 1;
    case TENSOR_U16:
    case TENSOR_F16:
    case TENSOR_BF16:
        return 2;
    case TENSOR_U64:
    case TENSOR_S64:
    case TENSOR_F64:
        return 8;
    default:
        return 4;
    }
}

static const char *flaw_of_dimension(const TensorMap *map, unsigned at)
{
    if (!map->sizes[at] || map->sizes[at] > UINT64_C(1) << 32)
        return "each size of the tensor must be from 1 to 2^32 elements";
    if (at && (map->strides[at - 1] % TENSOR_ALIGNMENT || map->strides[at - 1] >> 40))
        return "each stride must be a multiple of 16 bytes, and below 2^40";
    if (!map->box[at] || map->box[at] > LARGEST_BOX_SIDE)
        return "each side of the box must be from 1 to 256 elements";
    if (!map->steps[at] || map->steps[at] > LONGEST_TENSOR_STEP)
        return "each element stride must be from 1 to 8";
    return NULL;
}

const char *tensor_map_flaw(const TensorMap *map)
{
    if (map->last_dimension >= MOST_TENSOR_RANK)
        return "the rank must be from 1 to 5";
    if (map->type >= TENSOR_TYPE_COUNT || map->swizzle > 3 || map->fills_with_nan > 1)
        return "the element type, swizzle and fill must be ones that sm_90 has";
    if (map->address % TENSOR_ALIGNMENT)
        return "the tensor's address must be a multiple of 16";
    for (unsigned at = 0; at <= map->last_dimension; at++) {
        const char *flaw = flaw_of_dimension(map, at);
        if (flaw)
            return flaw;
    }
    unsigned row = map->box[0] * tensor_element_size(map->type);
    if (row % TENSOR_ALIGNMENT)
        return "a row of the box must be a multiple of 16 bytes";
    if (map->swizzle && row > 16U << map->swizzle)
        return "a row of the box must not be longer than the swizzle";
    if (map->fills_with_nan && map->type < TENSOR_F16)
        return "only a floating-point tensor can be filled with NaN";
    return NULL;
}
