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

static inline uint64_t parcel_element(const uint8_t *bytes, unsigned size, bool is_signed)
{
    uint64_t value = 0;
    size = LESSER(size, sizeof value);
    copy_value(&value, bytes, size);
    unsigned spare = 64 - 8 * size;
    return is_signed ? (uint64_t)((int64_t)(value << spare) >> spare) : value;
}
