// A tile: 8 lines of 16 bytes, the unit that all matrix instructions are built from. One register
// of a warp holds one, each line in four neighbouring lanes. With .f64 elements the lines are twice
// as long.
#pragma once

#include "cpu/memory/parcel.h"

enum { TILE_LINES = 8, TILE_LINE_BYTES = 16, TILE_BYTES = 128, LANES_PER_LINE = 4 };

// The `number`th tile of a parcel that has `size` bytes for each lane.
typedef struct {
    Parcel *parcel;
    unsigned size, number;
} Tile;

static inline Tile tile_of_words(Parcel *parcel)
{
    return (Tile){parcel, sizeof(uint32_t)};
}

static inline uint8_t *tile_bytes(Tile tile)
{
    return tile.parcel->values + (size_t)tile.number * TILE_BYTES;
}

// The bytes lie in one lane on each side, and had no undefined bits in `to`.
void tile_copy_bytes(Tile to, unsigned to_byte, Tile from, unsigned from_byte, unsigned length);

// A transposed tile is one of 16-bit elements.
void tile_copy(Tile to, Tile from, bool transposes);
void tile_from_register(Worker *worker, Tile to, const Operand *from, bool transposes);
void tile_to_register(Worker *worker, const Operand *to, Tile from, bool transposes);

// Where a matrix is in a warp's registers. Its lines are the rows of A or the columns of B, in
// blocks of 8; a block takes `steps` tiles along k. `group` blocks take turns at each step.
typedef struct {
    const Operand *registers;
    PtxType type;
    uint8_t blocks, steps, group;
} Fragment;

static inline unsigned elements_per_line(PtxType type)
{
    return type == PTX_F64 ? LANES_PER_LINE : 8 * TILE_LINE_BYTES / ptx_type(type)->bits;
}

static inline Fragment fragment_of(const Operand *registers, PtxType type, unsigned lines,
                                   unsigned depth, bool is_left)
{
    return (Fragment){registers, type, (uint8_t)(lines / TILE_LINES),
                      (uint8_t)(depth / elements_per_line(type)),
                      is_left && lines > TILE_LINES ? 2 : 1};
}

static inline unsigned fragment_register(const Fragment *fragment, unsigned block, unsigned step)
{
    unsigned turn = block & (fragment->group - 1U);
    return (block - turn) * fragment->steps + step * fragment->group + turn;
}

// The hardware has no wide product, so wmma's m8n32k16 is m32n8k16 with everything transposed.
static inline bool shape_is_transposed(const PtxInstruction *instruction)
{
    return instruction->opcode != PTX_MMA && instruction->m < instruction->n;
}
