// Moves values, with their definedness, between registers and parcels.
#pragma once

#include "cpu/memory/access.h"

// `count` operands, each of which takes `element_size` bytes of a lane's value.
typedef struct {
    const Operand *operands;
    unsigned count, element_size;
    bool is_signed;
} Elements;

static inline Elements elements_of(const AccessSite *site)
{
    return (Elements){site->data, site->element_count, site->element_size, site->is_signed};
}

// For the active lanes.
void parcel_pack(Worker *worker, Parcel *parcel, Elements elements);
void parcel_unpack(Worker *worker, const Parcel *parcel, Elements elements);

// Each size has a type of its own, so that a loop over lanes can become vector code.
ALWAYS_INLINE uint64_t parcel_element(const uint8_t *bytes, unsigned size, bool is_signed)
{
    uint16_t half;
    uint32_t word;
    uint64_t wide;
    switch (size) {
    case sizeof *bytes:
        return is_signed ? (uint64_t)(int8_t)*bytes : *bytes;
    case sizeof half:
        memcpy(&half, bytes, sizeof half);
        return is_signed ? (uint64_t)(int16_t)half : half;
    case sizeof word:
        memcpy(&word, bytes, sizeof word);
        return is_signed ? (uint64_t)(int32_t)word : word;
    default:
        memcpy(&wide, bytes, sizeof wide);
        return wide;
    }
}
