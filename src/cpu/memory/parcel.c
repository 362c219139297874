// Packs and unpacks parcels, lane by lane.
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

void parcel_pack(Worker *worker, Parcel *parcel, Elements elements)
{
    const Registers *registers = &worker->registers;
    size_t size = (size_t)elements.count * elements.element_size;
    parcel->tainted = 0;
    for (unsigned element = 0; element < elements.count; element++) {
        uint8_t *values = parcel->values + (size_t)element * elements.element_size;
        FOR_EACH_LANE(lane, registers->active) {
            uint64_t value = operand_get(registers, &elements.operands[element], lane);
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
        FOR_EACH_LANE(lane, registers->active)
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
