// wmma.load and wmma.store (PTX ISA 9.7.14.4). The ISA leaves open which lane holds what, but
// programs rely on it: these are the fragments of an H100, made of the same tiles as those of mma.
#include "cpu/matrix/matrix.h"
#include "cpu/matrix/tile.h"
#include "cpu/taint.h"

enum { MOST_PARTS = 8 };

// What one access of the warp moves: a register, or two that hold neighbours in memory.
typedef struct {
    unsigned line, element; // of lane 0's first element in the matrix
} Part;

typedef struct {
    const Operand *registers;
    Slot stride;
    unsigned register_count; // with .f16 factors more than the parts take: they repeat
    unsigned usual_stride, bits;
    unsigned lane_step; // elements from one lane of a line to the next
    unsigned part_count, registers_per_part;
    Part parts[MOST_PARTS];
    bool is_across; // memory has a line's elements a stride apart
    uint32_t lane_strides[WARP_SIZE], lane_bits[WARP_SIZE]; // see place_lanes
} Wmma;

// A tile of 16-bit elements is accessed as it lies in memory, and transposed in registers.
static bool transposes(const Wmma *wmma)
{
    return wmma->is_across && wmma->bits == 16;
}

// Where each lane's elements are: in bits from the start of a part, and in strides times that.
static void place_lanes(Wmma *wmma)
{
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
        unsigned down = lane / LANES_PER_LINE, along = lane % LANES_PER_LINE * wmma->lane_step;
        bool swaps = wmma->is_across && !transposes(wmma);
        wmma->lane_strides[lane] = (swaps ? along : down) * wmma->bits;
        wmma->lane_bits[lane] = (swaps ? down : along) * wmma->bits;
    }
}

// For the lanes' elements of `part`, from their `skip`th on.
static void request_part(Worker *worker, const Op *op, Request *restrict request, Part part,
                         unsigned skip)
{
    const Wmma *wmma = op->detail->extra;
    const int32_t *stride = slot_data(&worker->registers, wmma->stride);
    uint32_t line = part.line * wmma->bits, element = (part.element + skip) * wmma->bits;
    uint32_t strides = wmma->is_across ? element : line, bits = wmma->is_across ? line : element;
    request_prepare(request, worker, op->access, op->offset);
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
        int64_t offset = (int64_t)stride[lane] * (int32_t)(strides + wmma->lane_strides[lane]) +
                         (bits + wmma->lane_bits[lane]);
        request->addresses[lane] += (uint64_t)(offset >> 3);
    }
}

static bool read_part(Worker *worker, const Op *op, Part part, Parcel *parcel)
{
    Request request;
    if (op->access->size > 1) {
        request_part(worker, op, &request, part, 0);
        return access_read(worker, &request, parcel);
    }
    parcel->tainted = 0;
    for (unsigned at = 0; at < sizeof(uint32_t); at++) {
        Parcel bytes;
        request_part(worker, op, &request, part, at);
        if (!access_read(worker, &request, &bytes))
            return false;
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            tile_copy_bytes(tile_of_words(parcel), lane * 4 + at, (Tile){&bytes, 1}, lane, 1);
    }
    return true;
}

static Elements elements_at(const Wmma *wmma, unsigned first)
{
    return (Elements){&wmma->registers[first], wmma->registers_per_part, wmma->bits / 8};
}

// The results may share slots with the address and the stride, so all is read first.
static const Op *load_fragment(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    const Wmma *wmma = op->detail->extra;
    Parcel parcels[MOST_PARTS];
    if (!matrix_has_whole_warp(worker, op))
        return op;
    matrix_order_lanes(worker);
    for (unsigned at = 0; at < wmma->part_count; at++)
        if (!read_part(worker, op, wmma->parts[at], &parcels[at]))
            return op;
    matrix_order_lanes(worker);
    taint_clear_results(worker, op);
    for (unsigned at = 0, part = 0; at < wmma->register_count; at += wmma->registers_per_part) {
        Parcel *parcel = &parcels[part];
        part = part + 1 < wmma->part_count ? part + 1 : 0;
        if (wmma->bits < 32)
            tile_to_register(worker, &wmma->registers[at], tile_of_words(parcel), transposes(wmma));
        else
            parcel_unpack(worker, parcel, elements_at(wmma, at));
    }
    return op + 1;
}

static const Op *store_fragment(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    const Wmma *wmma = op->detail->extra;
    if (!matrix_has_whole_warp(worker, op))
        return op;
    matrix_order_lanes(worker);
    for (unsigned at = 0; at < wmma->part_count; at++) {
        Request request;
        Parcel parcel;
        parcel.tainted = 0;
        if (wmma->bits < 32)
            tile_from_register(worker, tile_of_words(&parcel), &wmma->registers[at],
                               transposes(wmma));
        else
            parcel_pack(worker, &parcel, elements_at(wmma, at * wmma->registers_per_part));
        request_part(worker, op, &request, wmma->parts[at], 0);
        if (!access_write(worker, &request, &parcel))
            return op;
    }
    return op + 1;
}

static bool plan_factor(Wmma *wmma, const PtxInstruction *instruction)
{
    PtxType type = instruction->types[0];
    bool is_a = ptx_has(instruction, PTX_MOD_A);
    unsigned lines = is_a ? instruction->m : instruction->n, count = elements_per_line(type);
    Fragment fragment =
        fragment_of(NULL, type, lines, instruction->k, is_a != shape_is_transposed(instruction));
    wmma->is_across = is_a == ptx_has(instruction, PTX_MOD_COL);
    wmma->usual_stride = wmma->is_across ? lines : instruction->k;
    wmma->lane_step = count / LANES_PER_LINE;
    wmma->registers_per_part = 1;
    wmma->part_count = fragment.blocks * fragment.steps;
    if (wmma->part_count > MOST_PARTS || fragment.blocks % fragment.group ||
        (wmma->is_across && wmma->bits < 8))
        return false;
    for (unsigned block = 0; block < fragment.blocks; block++)
        for (unsigned step = 0; step < fragment.steps; step++)
            wmma->parts[fragment_register(&fragment, block, step)] =
                (Part){block * TILE_LINES, step * count};
    return true;
}

static bool plan_sums(Wmma *wmma, const PtxInstruction *instruction)
{
    bool swaps = shape_is_transposed(instruction);
    unsigned lines = swaps ? instruction->n : instruction->m,
             length = swaps ? instruction->m : instruction->n;
    wmma->is_across = swaps != ptx_has(instruction, PTX_MOD_COL);
    wmma->usual_stride = wmma->is_across ? lines : length;
    wmma->lane_step = 2;
    wmma->registers_per_part = wmma->bits < 32 || wmma->is_across ? 1 : 2;
    unsigned sides = wmma->bits >= 32 && wmma->is_across ? 2 : 1;
    if (wmma->bits < 16 || lines * length * sides > MOST_PARTS * TILE_LINES * TILE_LINES)
        return false;
    for (unsigned element = 0; element + TILE_LINES <= length; element += TILE_LINES)
        for (unsigned line = 0; line + TILE_LINES <= lines; line += TILE_LINES)
            for (unsigned side = 0; side < sides; side++)
                wmma->parts[wmma->part_count++] = (Part){line, element + side};
    return wmma->part_count * wmma->registers_per_part == wmma->register_count;
}

Handler *choose_wmma_access(Decoder *decoder, Op *op, OpInfo *info)
{
    const PtxInstruction *instruction = info->detail.instruction;
    bool writes = instruction->opcode == PTX_WMMA_STORE;
    Wmma *wmma = ARENA_NEW(&decoder->program->arena, Wmma);
    info->detail.extra = wmma;
    *wmma = (Wmma){.registers = info->detail.operands + writes,
                   .register_count = instruction->operands[writes].count,
                   .bits = ptx_type(instruction->types[0])->bits};
    bool is_sums = writes || ptx_has(instruction, PTX_MOD_C);
    if ((wmma->bits >= 64 && instruction->types[0] != PTX_F64) ||
        !(is_sums ? plan_sums : plan_factor)(wmma, instruction) || !wmma->part_count)
        return NULL;
    const Operand *stride = &info->detail.operands[wmma->register_count + 1];
    if (instruction->operand_count > 2 && stride->width != PTX_WIDTH_32)
        return NULL;
    wmma->stride = instruction->operand_count > 2
                       ? stride->slot
                       : slot_constant(decoder, PTX_WIDTH_32, wmma->usual_stride);
    place_lanes(wmma);
    unsigned size = wmma->is_across && wmma->bits == 8
                        ? 1
                        : GREATER(wmma->bits, 32) / 8 * wmma->registers_per_part;
    decode_site(decoder, op, 0, instruction->spaces[0], size, writes);
    return writes ? store_fragment : load_fragment;
}
