// Moves tiles with their definedness: ldmatrix, stmatrix and movmatrix (PTX ISA 9.7.14.5.15-17).
#include "cpu/matrix/tile.h"

#include "cpu/matrix/matrix.h"
#include "cpu/memory/definedness.h"
#include "cpu/taint.h"

void tile_copy_bytes(Tile to, unsigned to_byte, Tile from, unsigned from_byte, unsigned length)
{
    to_byte += to.number * TILE_BYTES;
    from_byte += from.number * TILE_BYTES;
    unsigned lane = to_byte / to.size, from_lane = from_byte / from.size;
    memcpy(to.parcel->values + to_byte, from.parcel->values + from_byte, length);
    if (!(from.parcel->tainted & lane_bit(from_lane)) ||
        !any_bits(from.parcel->undefined + from_byte, length))
        return;
    Taint taint = from.parcel->taints[from_lane];
    bool is_first = !(to.parcel->tainted & lane_bit(lane));
    if (is_first)
        memset(to.parcel->undefined + (size_t)lane * to.size, 0, to.size);
    if (is_first || taint.is_computed)
        to.parcel->taints[lane] = taint;
    to.parcel->tainted |= lane_bit(lane);
    memcpy(to.parcel->undefined + to_byte, from.parcel->undefined + from_byte, length);
}

static void copy_values(void *to, const void *from, bool transposes)
{
    uint16_t source[TILE_LINES][TILE_LINES], result[TILE_LINES][TILE_LINES];
    if (!transposes) {
        copy_words(to, from, ALL_LANES);
        return;
    }
    memcpy(source, from, sizeof source);
    for (unsigned line = 0; line < TILE_LINES; line++) {
        UNROLLED
        for (unsigned at = 0; at < TILE_LINES; at++)
            result[line][at] = source[at][line];
    }
    memcpy(to, result, sizeof result);
}

void tile_copy(Tile to, Tile from, bool transposes)
{
    copy_values(tile_bytes(to), tile_bytes(from), transposes);
    for (unsigned at = 0; from.parcel->tainted && at < TILE_LINES * TILE_LINES; at++) {
        unsigned source = transposes ? at % TILE_LINES * TILE_LINES + at / TILE_LINES : at;
        tile_copy_bytes(to, 2 * at, from, 2 * source, 2);
    }
}

void tile_from_register(Worker *worker, Tile to, const Operand *from, bool transposes)
{
    if (!taint_lanes(worker->frame, from)) {
        copy_values(tile_bytes(to), slot_data(&worker->registers, from->slot), transposes);
        return;
    }
    Parcel words;
    parcel_pack(worker, &words, (Elements){from, 1, sizeof(uint32_t)});
    tile_copy(to, tile_of_words(&words), transposes);
}

void tile_to_register(Worker *worker, const Operand *to, Tile from, bool transposes)
{
    taint_clear(worker->frame, to, ALL_LANES);
    if (!from.parcel->tainted) {
        copy_values(slot_data(&worker->registers, to->slot), tile_bytes(from), transposes);
        return;
    }
    Parcel words;
    words.tainted = 0;
    tile_copy(tile_of_words(&words), from, transposes);
    parcel_unpack(worker, &words, (Elements){to, 1, sizeof(uint32_t)});
}

// Each lane gives the address of one line, as far as there are tiles.

typedef struct {
    const Operand *registers;
    unsigned count;
    bool transposes;
} TileMove;

static bool load_tiles(Worker *worker, const TileMove *move, const Request *request)
{
    Parcel lines;
    if (!access_read(worker, request, &lines))
        return false;
    matrix_order_lanes(worker);
    for (unsigned at = 0; at < move->count; at++)
        tile_to_register(worker, &move->registers[at], (Tile){&lines, TILE_LINE_BYTES, at},
                         move->transposes);
    return true;
}

static bool store_tiles(Worker *worker, const TileMove *move, const Request *request)
{
    Parcel lines;
    lines.tainted = 0;
    for (unsigned at = 0; at < move->count; at++)
        tile_from_register(worker, (Tile){&lines, TILE_LINE_BYTES, at}, &move->registers[at],
                           move->transposes);
    return access_write(worker, request, &lines);
}

static const Op *move_tiles(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    const TileMove *move = op->detail->extra;
    if (!matrix_has_whole_warp(worker, op))
        return op;
    Request request;
    request_prepare(&request, worker, op->access, op->offset);
    request.lanes = (LaneMask)low_bits(move->count * TILE_LINES);
    matrix_order_lanes(worker);
    return (op->access->record.writes ? store_tiles : load_tiles)(worker, move, &request) ? op + 1
                                                                                          : op;
}

static const Op *transpose_tile(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    Parcel words;
    if (!matrix_has_whole_warp(worker, op))
        return op;
    words.tainted = 0;
    tile_from_register(worker, tile_of_words(&words), &op->detail->operands[1], false);
    tile_to_register(worker, &op->detail->operands[0], tile_of_words(&words), true);
    return op + 1;
}

Handler *choose_tile_move(Decoder *decoder, Op *op, OpInfo *info)
{
    const PtxInstruction *instruction = info->detail.instruction;
    if (instruction->m != TILE_LINES || instruction->n != TILE_LINES ||
        instruction->types[0] != PTX_B16)
        return NULL;
    if (instruction->opcode == PTX_MOVMATRIX)
        return transpose_tile;
    bool writes = instruction->opcode == PTX_STMATRIX;
    TileMove move = {info->detail.operands + writes, info->detail.operand_count - 1,
                     ptx_has(instruction, PTX_MOD_TRANS)};
    info->detail.extra = arena_copy(&decoder->program->arena, &move, sizeof move);
    decode_site(decoder, op, 0, instruction->spaces[0], TILE_LINE_BYTES, writes);
    return move_tiles;
}
