// A frame's local memory is interleaved by word, so that lanes which use one offset, as they nearly
// always do, move a whole row as if it were a register.
#include "cpu/memory/local.h"

#include "cpu/memory/definedness.h"
#include "cpu/memory/load_store.h"
#include "cpu/memory/parcel.h"
#include "cpu/specials.h"

static uint8_t *byte_at(uint32_t (*rows)[WARP_SIZE], uint32_t offset, unsigned lane)
{
    return (uint8_t *)&rows[offset / WORD_BYTES][lane] + offset % WORD_BYTES;
}

static uint64_t cell_of(const Frame *frame, uint32_t offset, unsigned lane)
{
    return (frame->identity * (LARGEST_FRAME / WORD_BYTES) + offset / WORD_BYTES) * WARP_SIZE +
           lane;
}

// One lane at a time

void local_read_lane(Worker *worker, const Request *request, Frame *frame, uint32_t offset,
                     unsigned lane, void *argument)
{
    Parcel *parcel = argument;
    unsigned size = request->site->size, step = LESSER(size, WORD_BYTES);
    uint8_t *values = parcel->values + (size_t)lane * size,
            *undefined = parcel->undefined + (size_t)lane * size;
    for (unsigned at = 0; at < size; at += step) {
        copy_value(values + at, byte_at(frame->local, offset + at, lane), step);
        copy_value(undefined + at, byte_at(frame->local_undefined, offset + at, lane), step);
    }
    if (!any_bits(undefined, size))
        return;
    for (; !*undefined; undefined++)
        offset++;
    if (taint_recall(&worker->sources, cell_of(frame, offset, lane), &parcel->taints[lane])) {
        parcel->tainted |= lane_bit(lane);
    } else if (worker->grid->checks_init && offset >= frame->code->addressed_start) {
        uint32_t start = frame->code->addressed_start;
        Object object = {OBJECT_LOCAL, frame->local_size - start,
                         .function = frame->code->function};
        parcel->taints[lane] =
            taint_of_load(&worker->sources, request->place, &object, offset - start);
        parcel->tainted |= lane_bit(lane);
    }
}

void local_write_lane(Worker *worker, const Request *request, Frame *frame, uint32_t offset,
                      unsigned lane, void *argument)
{
    static const uint8_t zeroes[LARGEST_ACCESS];
    const Parcel *parcel = argument;
    unsigned size = request->site->size, step = LESSER(size, WORD_BYTES);
    bool is_tainted = parcel->tainted & lane_bit(lane);
    const uint8_t *undefined = is_tainted ? parcel->undefined + (size_t)lane * size : zeroes;
    for (unsigned at = 0; at < size; at += step) {
        copy_value(byte_at(frame->local, offset + at, lane),
                   parcel->values + (size_t)lane * size + at, step);
        copy_value(byte_at(frame->local_undefined, offset + at, lane), undefined + at, step);
        if (is_tainted)
            taint_remember(&worker->sources, cell_of(frame, offset + at, lane),
                           parcel->taints[lane]);
    }
}

void local_get_bytes(void *bytes, size_t size, const Frame *frame, const PtxVariable *variable,
                     unsigned lane)
{
    uint32_t offset = frame->code->local_offset_of[variable->index];
    for (uint32_t at = 0; at < LESSER(variable->size, size); at++)
        ((uint8_t *)bytes)[at] = *byte_at(frame->local, offset + at, lane);
}

uint64_t local_get(const Frame *frame, const PtxVariable *variable, unsigned lane)
{
    uint64_t value = 0;
    local_get_bytes(&value, sizeof value, frame, variable, lane);
    return value;
}

bool local_get_taint(const Worker *worker, const PtxVariable *variable, unsigned lane, Taint *taint)
{
    const Frame *frame = worker->frame;
    uint32_t offset = frame->code->local_offset_of[variable->index];
    return variable->size && frame->local_undefined[offset / WORD_BYTES][lane] &&
           taint_recall(&worker->sources, cell_of(frame, offset, lane), taint);
}

void local_set(Frame *frame, const PtxVariable *variable, unsigned lane, uint64_t value)
{
    uint32_t offset = frame->code->local_offset_of[variable->index];
    for (uint32_t at = 0; at < LESSER(variable->size, sizeof value); at++) {
        *byte_at(frame->local, offset + at, lane) = (uint8_t)(value >> 8 * at);
        *byte_at(frame->local_undefined, offset + at, lane) = 0;
    }
}

// Whole rows

// The lanes in which any of `bits` is set.
static LaneMask lanes_with(const uint32_t row[WARP_SIZE], uint32_t bits)
{
    LaneMask clear = 0;
    UNROLLED
    for (unsigned lane = 0; lane < WARP_SIZE; lane += CHUNK_WORDS)
        clear |= mask_of_word_chunk((WordChunk)((*(const WordChunk *)(row + lane) & bits) == 0))
                 << lane;
    return ~clear;
}

void local_copy_variable(Worker *worker, Frame *to, const PtxVariable *to_variable,
                         const Frame *from, const PtxVariable *from_variable, LaneMask lanes)
{
    uint32_t target = to->code->local_offset_of[to_variable->index];
    uint32_t source = from->code->local_offset_of[from_variable->index];
    for (uint32_t at = 0; at < LESSER(to_variable->size, from_variable->size); at += WORD_BYTES) {
        const uint32_t *undefined = from->local_undefined[(source + at) / WORD_BYTES];
        copy_words(to->local[(target + at) / WORD_BYTES], from->local[(source + at) / WORD_BYTES],
                   lanes);
        copy_words(to->local_undefined[(target + at) / WORD_BYTES], undefined, lanes);
        Taint taint;
        FOR_EACH_LANE(lane, lanes & lanes_with(undefined, UINT32_MAX))
            if (taint_recall(&worker->sources, cell_of(from, source + at, lane), &taint))
                taint_remember(&worker->sources, cell_of(to, target + at, lane), taint);
    }
}

static uint32_t bits_of(uint32_t offset, unsigned size)
{
    return (uint32_t)low_bits(8 * LESSER(size, WORD_BYTES)) << offset % WORD_BYTES * 8;
}

static void load_element(const Registers *registers, const AccessSite *site, const Frame *frame,
                         uint32_t offset, Slot slot)
{
    const uint32_t *row = frame->local[offset / WORD_BYTES];
    if (site->element_size == sizeof(uint64_t)) {
        uint64_t values[WARP_SIZE];
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            values[lane] = row[lane] | (uint64_t)frame->local[offset / WORD_BYTES + 1][lane] << 32;
        copy_wides(slot_data(registers, slot), values, registers->active);
        return;
    }
    uint32_t values[WARP_SIZE];
    unsigned down = 32 - 8 * site->element_size, up = down - offset % WORD_BYTES * 8;
    for (unsigned lane = 0; down && lane < WARP_SIZE; lane++)
        values[lane] = site->is_signed ? (uint32_t)((int32_t)(row[lane] << up) >> down)
                                       : row[lane] << up >> down;
    copy_words(slot_data(registers, slot), down ? values : row, registers->active);
}

static void blend_row(uint32_t row[WARP_SIZE], const uint32_t values[WARP_SIZE], uint32_t bits,
                      LaneMask lanes)
{
    UNROLLED
    for (unsigned lane = 0; lane < WARP_SIZE; lane += CHUNK_WORDS) {
        WordChunk *chunk = (WordChunk *)(row + lane);
        *chunk ^= (*chunk ^ *(const WordChunk *)(values + lane)) & bits &
                  word_chunk_of_mask(lanes >> lane);
    }
}

static void store_element(const Registers *registers, const AccessSite *site, Frame *frame,
                          uint32_t offset, Slot slot)
{
    static const uint32_t zeroes[WARP_SIZE];
    const void *data = slot_data(registers, slot);
    for (unsigned at = 0; at < site->element_size; at += WORD_BYTES) {
        uint32_t values[WARP_SIZE], bits = bits_of(offset, site->element_size);
        if (site->element_size == sizeof(uint64_t))
            for (unsigned lane = 0; lane < WARP_SIZE; lane++)
                values[lane] = (uint32_t)(((const uint64_t *)data)[lane] >> 8 * at);
        else
            for (unsigned lane = 0; lane < WARP_SIZE; lane++)
                values[lane] = ((const uint32_t *)data)[lane] << offset % WORD_BYTES * 8;
        blend_row(frame->local[(offset + at) / WORD_BYTES], values, bits, registers->active);
        blend_row(frame->local_undefined[(offset + at) / WORD_BYTES], zeroes, bits,
                  registers->active);
    }
}

static Request request_for(const Worker *worker, const AccessSite *site)
{
    return (Request){site, place_of_site(worker->frame, site)};
}

static NEVER_INLINE void load_by_lane(Worker *worker, const AccessSite *site, Frame *frame,
                                      uint32_t offset)
{
    Request request = request_for(worker, site);
    Parcel parcel;
    parcel.tainted = 0;
    FOR_EACH_LANE(lane, worker->registers.active)
        local_read_lane(worker, &request, frame, offset, lane, &parcel);
    parcel_unpack(worker, &parcel, elements_of(site));
}

static NEVER_INLINE void store_by_lane(Worker *worker, const AccessSite *site, Frame *frame,
                                       uint32_t offset)
{
    Request request = request_for(worker, site);
    Parcel parcel;
    parcel_pack(worker, &parcel, elements_of(site));
    FOR_EACH_LANE(lane, worker->registers.active)
        local_write_lane(worker, &request, frame, offset, lane, &parcel);
}

static void load_at(Worker *worker, const AccessSite *site, Frame *frame, uint32_t offset)
{
    LaneMask undefined = 0;
    for (unsigned at = 0; at < site->size; at += WORD_BYTES)
        undefined |= lanes_with(frame->local_undefined[(offset + at) / WORD_BYTES],
                                bits_of(offset, site->size));
    if (!site->has_natural_widths || (undefined & worker->registers.active)) {
        load_by_lane(worker, site, frame, offset);
        return;
    }
    for (unsigned element = 0; element < site->element_count; element++)
        load_element(&worker->registers, site, frame, offset + element * site->element_size,
                     site->data[element].slot);
}

static void store_at(Worker *worker, const AccessSite *site, Frame *frame, uint32_t offset)
{
    if (!site->has_natural_widths || worker->frame->tainted_slots) {
        store_by_lane(worker, site, frame, offset);
        return;
    }
    for (unsigned element = 0; element < site->element_count; element++)
        store_element(&worker->registers, site, frame, offset + element * site->element_size,
                      site->data[element].slot);
}

// The frame that every active lane addresses at one and the same valid offset, or NULL.
static Frame *common_frame(const Worker *worker, const Op *op, uint32_t *offset)
{
    const AccessSite *site = op->access;
    const Registers *registers = &worker->registers;
    unsigned first = first_lane(registers->active);
    const uint64_t *addresses = slot_data(registers, site->address);
    if (!site->has_wide_address)
        return NULL;
    uint64_t address = addresses[first] + (uint64_t)op->offset, tag_step = 0;
    if (site->space == PTX_SPACE_GENERIC) {
        if (address - worker->grid->layout->local >= WINDOW_SIZE)
            return NULL;
        tag_step = UINT64_C(1) << TAG_SHIFT;
    }
    LaneMask same = 0;
    WideChunk expected = {0};
    for (unsigned lane = 0; lane < CHUNK_WIDES; lane++)
        expected[lane] = addresses[first] + ((uint64_t)lane - first) * tag_step;
    UNROLLED
    for (unsigned lane = 0; lane < WARP_SIZE;
         lane += CHUNK_WIDES, expected += CHUNK_WIDES * tag_step)
        same |= mask_of_wide_chunk((WideChunk)(*(const WideChunk *)(addresses + lane) == expected))
                << lane;
    if ((registers->active & ~same) || address % site->size)
        return NULL;
    Target target = target_of(worker, site->space, address, first);
    *offset = (uint32_t)biased_offset((uint32_t)address);
    return target_allows(&target, site->size, false) ? target.frame : NULL;
}

bool local_try_load(Worker *worker, const Op *op)
{
    uint32_t offset;
    Frame *frame = common_frame(worker, op, &offset);
    if (frame)
        load_at(worker, op->access, frame, offset);
    return frame;
}

bool local_try_store(Worker *worker, const Op *op)
{
    uint32_t offset;
    Frame *frame = common_frame(worker, op, &offset);
    if (frame)
        store_at(worker, op->access, frame, offset);
    return frame;
}

const Op *local_load(Registers *registers, const Op *op)
{
    return local_try_load(worker_of(registers), op) ? op + 1 : load_any(registers, op);
}

const Op *local_store(Registers *registers, const Op *op)
{
    return local_try_store(worker_of(registers), op) ? op + 1 : store_any(registers, op);
}

const Op *local_load_direct(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    load_at(worker, op->access, worker->frame, (uint32_t)op->offset);
    return op + 1;
}

const Op *local_store_direct(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    store_at(worker, op->access, worker->frame, (uint32_t)op->offset);
    return op + 1;
}

bool local_is_direct(const Code *code, const PtxInstruction *instruction, int64_t *offset)
{
    if (instruction->opcode != PTX_LD && instruction->opcode != PTX_ST)
        return false;
    const PtxOperand *address = ptx_address_operand(instruction, 0), *base = &address->elements[0];
    const PtxVariable *variable = base->variable;
    if (base->kind != PTX_OPERAND_VARIABLE || variable->owner != code->function ||
        variable->space != instruction->spaces[0] || !variable_is_in_frame(variable))
        return false;
    uint64_t start = base->value + address->value,
             size = (uint64_t)ptx_type(instruction->types[0])->bits / 8 * instruction->vector;
    uint64_t place = code->local_offset_of[variable->index] + start;
    if (offset)
        *offset = (int64_t)place;
    return size && start < variable->size && start + size <= align_up(variable->size, WORD_BYTES) &&
           place % LESSER(size, WORD_BYTES) == 0;
}

// Addresses

const Op *local_take_address(Registers *registers, const Op *op)
{
    slot_fill(slot_data(registers, op->slots[0]), op->slots[1],
              local_address(worker_of(registers)->frame->serial, (uint32_t)op->offset));
    return op + 1;
}
