// Packs and unpacks parcels: words and double words for all lanes at once, the rest lane by lane.
#include "cpu/memory/parcel.h"

#include "cpu/memory/definedness.h"
#include "cpu/taint.h"

static void pack_taint(const Frame *frame, Parcel *parcel, Elements elements, unsigned element,
                       LaneMask lanes)
{
    const Operand *operand = &elements.operands[element];
    size_t size = (size_t)elements.count * elements.element_size;
    FOR_EACH_LANE(lane, lanes & taint_lanes(frame, operand)) {
        uint64_t bits = taint_bits(frame, operand, lane) & low_bits(8 * elements.element_size);
        if (!bits)
            continue;
        Taint taint = taint_origin(frame, operand, lane);
        if (!(parcel->tainted & lane_bit(lane)))
            memset(parcel->undefined + lane * size, 0, size);
        if (!(parcel->tainted & lane_bit(lane)) || taint.is_computed)
            parcel->taints[lane] = taint;
        parcel->tainted |= lane_bit(lane);
        copy_value(parcel->undefined + lane * size + (size_t)element * elements.element_size, &bits,
                   LESSER(elements.element_size, sizeof bits));
    }
}

static bool fills_register(const Operand *operand, unsigned size)
{
    return operand->width == PTX_WIDTH_32
               ? size == sizeof(uint32_t)
               : operand->width == PTX_WIDTH_64 && size == sizeof(uint64_t);
}

// Copies a value of each lane, from one spacing to another.
ALWAYS_INLINE void respace(void *restrict to, size_t to_stride, const void *from,
                           size_t from_stride, size_t size)
{
    UNROLLED
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        memcpy((char *)to + lane * to_stride, (const char *)from + lane * from_stride, size);
}

static void pack_register(uint8_t *values, size_t stride, const void *slot, unsigned size)
{
    if (size == stride)
        memcpy(values, slot, WARP_SIZE * stride);
    else if (size == sizeof(uint32_t))
        respace(values, stride, slot, sizeof(uint32_t), sizeof(uint32_t));
    else
        respace(values, stride, slot, sizeof(uint64_t), sizeof(uint64_t));
}

static void unpack_register(void *slot, LaneMask lanes, const uint8_t *values, size_t stride,
                            unsigned size)
{
    if (size == sizeof(uint32_t)) {
        uint32_t words[WARP_SIZE];
        if (stride != size)
            respace(words, sizeof *words, values, stride, sizeof *words);
        copy_words(slot, stride == size ? (const uint32_t *)values : words, lanes);
    } else {
        uint64_t wides[WARP_SIZE];
        if (stride != size)
            respace(wides, sizeof *wides, values, stride, sizeof *wides);
        copy_wides(slot, stride == size ? (const uint64_t *)values : wides, lanes);
    }
}

void parcel_pack(Worker *worker, Parcel *parcel, Elements elements)
{
    const Registers *registers = &worker->registers;
    size_t size = (size_t)elements.count * elements.element_size;
    parcel->tainted = 0;
    for (unsigned element = 0; element < elements.count; element++) {
        uint8_t *values = parcel->values + (size_t)element * elements.element_size;
        const Operand *operand = &elements.operands[element];
        bool is_whole = fills_register(operand, elements.element_size);
        if (is_whole)
            pack_register(values, size, slot_data(registers, operand->slot), elements.element_size);
        FOR_EACH_LANE(lane, is_whole ? 0 : registers->active) {
            uint64_t value = operand_get(registers, operand, lane);
            copy_value(values + lane * size, &value, LESSER(elements.element_size, sizeof value));
        }
        if (worker->frame->tainted_slots)
            pack_taint(worker->frame, parcel, elements, element, registers->active);
    }
}

void parcel_unpack(Worker *worker, const Parcel *parcel, Elements elements)
{
    const Registers *registers = &worker->registers;
    size_t size = (size_t)elements.count * elements.element_size;
    for (unsigned element = 0; element < elements.count; element++) {
        const Operand *operand = &elements.operands[element];
        size_t start = (size_t)element * elements.element_size;
        bool is_whole = fills_register(operand, elements.element_size);
        if (is_whole)
            unpack_register(slot_data(registers, operand->slot), registers->active,
                            parcel->values + start, size, elements.element_size);
        FOR_EACH_LANE(lane, is_whole ? 0 : registers->active)
            operand_set(registers, operand, lane,
                        parcel_element(parcel->values + lane * size + start, elements.element_size,
                                       elements.is_signed));
        FOR_EACH_LANE(lane, registers->active & parcel->tainted)
            taint_set(worker, worker->frame, operand, lane,
                      parcel_element(parcel->undefined + lane * size + start, elements.element_size,
                                     elements.is_signed),
                      parcel->taints[lane]);
    }
}
