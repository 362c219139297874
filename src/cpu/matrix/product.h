// The arithmetic of matrix products, 8 by 8 results at a time. An undefined element of A spoils the
// results in its row, and one of B those in its column.
#pragma once

#include "cpu/compute/formats.h"
#include "cpu/matrix/tile.h"

enum { MOST_DEPTH = 256, MOST_SPARSE_DEPTH = 64, MOST_DOUBLE_DEPTH = 16 };
enum { SUM_CELLS = TILE_LINES * TILE_LINES };

// 8 rows of A or 8 columns of B, by k and then by line. Integers are exact in .f32, and so are the
// sums of one instruction's products.
typedef struct {
    union {
        _Alignas(32) float singles[MOST_DEPTH][TILE_LINES];
        double doubles[MOST_DOUBLE_DEPTH][TILE_LINES];
    };
    uint8_t picks[MOST_SPARSE_DEPTH][TILE_LINES]; // of a sparse A: each element's real k
    uint32_t spoiled;                             // lines
    Taint taints[TILE_LINES];
} Panel;

// Row by row. Sums of .f16 are kept as .f32.
typedef struct {
    union {
        _Alignas(32) uint32_t words[SUM_CELLS];
        uint64_t wides[SUM_CELLS];
        double doubles[TILE_LINES][TILE_LINES];
    };
    uint64_t spoiled; // cells
    Taint taints[SUM_CELLS];
} Sums;

typedef struct {
    PtxType sum_type;
    unsigned depth; // of A as it is stored
    bool is_sparse, saturates, negates, counts_differences;
    Rounding rounding; // of .f64
} Product;

// False for types and shapes that have no product.
bool product_describe(Product *product, const PtxInstruction *instruction, PtxType a, PtxType b,
                      PtxType d);

// Step 0 starts a panel afresh.
void panel_add_tile(Panel *panel, PtxType type, unsigned step, Tile tile);
void panel_from_registers(Worker *worker, Panel *panel, const Fragment *fragment, unsigned block);

// Fills in the picks of block 0 or 1 from the metadata of all lanes.
void panel_pick(Panel *panel, const Fragment *fragment, unsigned block, const uint32_t *metadata,
                unsigned selector);

// Lane n holds cells 2n and 2n + 1: in two registers, or in one for .f16.
static inline unsigned registers_per_sums(PtxType type)
{
    return type == PTX_F16 ? 1 : 2;
}

void sums_read(Worker *worker, Sums *sums, const Operand *registers, PtxType type);
void sums_write(Worker *worker, const Sums *sums, const Operand *registers, PtxType type);

void product_add(const Product *product, Sums *sums, const Panel *a, const Panel *b);
