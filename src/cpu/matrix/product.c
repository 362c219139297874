// Widens tiles to panels, and multiplies those.
#include "cpu/matrix/product.h"

#include "cpu/compute/host_rounding.h"
#include "cpu/matrix/matrix.h"
#include "cpu/taint.h"

static PtxType sum_class_of(PtxType factor)
{
    switch (factor) {
    case PTX_F16:
    case PTX_BF16:
    case PTX_TF32:
    case PTX_E4M3:
    case PTX_E5M2:
        return PTX_F32;
    case PTX_B1:
    case PTX_U4:
    case PTX_S4:
    case PTX_U8:
    case PTX_S8:
        return PTX_S32;
    default:
        return factor == PTX_F64 ? PTX_F64 : PTX_NO_TYPE;
    }
}

bool product_describe(Product *product, const PtxInstruction *instruction, PtxType a, PtxType b,
                      PtxType d)
{
    bool is_sparse = matrix_is_sparse(instruction);
    *product = (Product){.sum_type = d == PTX_F16 ? PTX_F32 : d,
                         .depth = instruction->k >> is_sparse,
                         .is_sparse = is_sparse,
                         .saturates = ptx_has(instruction, PTX_MOD_SATFINITE),
                         .counts_differences = ptx_has(instruction, PTX_MOD_XOR),
                         .rounding = ptx_has(instruction, PTX_MOD_RZ)   ? ROUND_TO_ZERO
                                     : ptx_has(instruction, PTX_MOD_RM) ? ROUND_DOWN
                                     : ptx_has(instruction, PTX_MOD_RP) ? ROUND_UP
                                                                        : ROUND_NEAREST};
    if (sum_class_of(a) != product->sum_type || sum_class_of(b) != product->sum_type ||
        ptx_type(a)->bits != ptx_type(b)->bits || (product->saturates && d != PTX_S32))
        return false;
    if (a == PTX_F64 || a == PTX_B1)
        return !is_sparse && instruction->k <= (a == PTX_F64 ? MOST_DOUBLE_DEPTH : MOST_DEPTH);
    return product->depth <= 2 * elements_per_line(a);
}

typedef float Row __attribute__((vector_size(TILE_LINES * sizeof(float)), may_alias, aligned(4)));
enum { ROWS_PER_REGISTER = WARP_SIZE / TILE_LINES };

// The shuffles that processors are quick at: of whole halves, or the same within each half.
#define LOW_HALVES(a, b) __builtin_shufflevector(a, b, 0, 1, 2, 3, 8, 9, 10, 11)
#define HIGH_HALVES(a, b) __builtin_shufflevector(a, b, 4, 5, 6, 7, 12, 13, 14, 15)
#define EVENS(a, b) __builtin_shufflevector(a, b, 0, 2, 8, 10, 4, 6, 12, 14)
#define ODDS(a, b) __builtin_shufflevector(a, b, 1, 3, 9, 11, 5, 7, 13, 15)
#define ZIP_LOW(a, b) __builtin_shufflevector(a, b, 0, 8, 1, 9, 4, 12, 5, 13)
#define ZIP_HIGH(a, b) __builtin_shufflevector(a, b, 2, 10, 3, 11, 6, 14, 7, 15)

// Panels

// Bits above the element's own are ignored.
ALWAYS_INLINE float widen(PtxType type, uint32_t bits)
{
    switch (type) {
    case PTX_F16:
        return format_widen(FORMAT_F16, bits);
    case PTX_BF16:
        return format_widen(FORMAT_BF16, bits);
    case PTX_TF32:
        return format_widen(FORMAT_TF32, bits >> 13);
    case PTX_E4M3:
        return format_widen(FORMAT_E4M3, bits);
    case PTX_E5M2:
        return format_widen(FORMAT_E5M2, bits);
    case PTX_S8:
        return (float)((int32_t)(bits << 24) >> 24);
    case PTX_S4:
        return (float)((int32_t)(bits << 28) >> 28);
    default:
        return (float)(int32_t)(bits & (type == PTX_U8 ? 0xff : type == PTX_U4 ? 0xf : 1));
    }
}

ALWAYS_INLINE void widen_lines(float *to, PtxType type, const uint32_t *words, unsigned shift)
{
#if defined __AVX2__ && defined __F16C__
    if (type == PTX_F16) {
        __m256i halves = (__m256i)(*(const WordChunk *)words >> shift & 0xffff);
        _mm256_store_ps(to, _mm256_cvtph_ps(_mm_packus_epi32(_mm256_castsi256_si128(halves),
                                                             _mm256_extracti128_si256(halves, 1))));
        return;
    }
#endif
    for (unsigned line = 0; line < TILE_LINES; line++)
        to[line] = widen(type, words[line] >> shift);
}

ALWAYS_INLINE void widen_tile(Panel *panel, PtxType type, unsigned bits, unsigned step,
                              const void *tile)
{
    const Row *pairs = tile; // of lines
    Row lines[] = {LOW_HALVES(pairs[0], pairs[2]), HIGH_HALVES(pairs[0], pairs[2]),
                   LOW_HALVES(pairs[1], pairs[3]), HIGH_HALVES(pairs[1], pairs[3])};
    Row even[] = {EVENS(lines[0], lines[1]), EVENS(lines[2], lines[3])};
    Row odd[] = {ODDS(lines[0], lines[1]), ODDS(lines[2], lines[3])};
    union {
        Row rows[LANES_PER_LINE];
        uint32_t words[LANES_PER_LINE][TILE_LINES];
    } across = {{EVENS(even[0], even[1]), EVENS(odd[0], odd[1]), ODDS(even[0], even[1]),
                 ODDS(odd[0], odd[1])}};
    float(*to)[TILE_LINES] = &panel->singles[step * 8 * TILE_LINE_BYTES / bits];
    UNROLLED
    for (unsigned word = 0; word < LANES_PER_LINE; word++)
        for (unsigned shift = 0; shift < 32; shift += bits)
            widen_lines(*to++, type, across.words[word], shift);
}

static void add_values(Panel *panel, PtxType type, unsigned step, const void *tile)
{
#define WIDEN(type, bits)                          \
    case type:                                     \
        widen_tile(panel, type, bits, step, tile); \
        break
    switch (type) {
        WIDEN(PTX_TF32, 32);
        WIDEN(PTX_F16, 16);
        WIDEN(PTX_BF16, 16);
        WIDEN(PTX_E4M3, 8);
        WIDEN(PTX_E5M2, 8);
        WIDEN(PTX_S8, 8);
        WIDEN(PTX_U8, 8);
        WIDEN(PTX_S4, 4);
        WIDEN(PTX_U4, 4);
        WIDEN(PTX_B1, 1);
    default:
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            panel->doubles[step * LANES_PER_LINE + lane % LANES_PER_LINE][lane / LANES_PER_LINE] =
                f64_of_bits(((const uint64_t *)tile)[lane]);
    }
#undef WIDEN
    if (!step)
        panel->spoiled = 0;
}

static void spoil_line(Panel *panel, unsigned line, Taint taint)
{
    panel->spoiled |= UINT32_C(1) << line;
    panel->taints[line] = taint;
}

void panel_add_tile(Panel *panel, PtxType type, unsigned step, Tile tile)
{
    add_values(panel, type, step, tile_bytes(tile));
    unsigned lanes = TILE_BYTES / tile.size, first = tile.number * lanes;
    FOR_EACH_LANE(at, tile.parcel->tainted >> first & (LaneMask)low_bits(lanes))
        spoil_line(panel, at * tile.size / TILE_LINE_BYTES, tile.parcel->taints[first + at]);
}

void panel_from_registers(Worker *worker, Panel *panel, const Fragment *fragment, unsigned block)
{
    for (unsigned step = 0; step < fragment->steps; step++) {
        const Operand *tile = &fragment->registers[fragment_register(fragment, block, step)];
        add_values(panel, fragment->type, step, slot_data(&worker->registers, tile->slot));
        FOR_EACH_LANE(lane, worker->frame->tainted_slots ? taint_lanes(worker->frame, tile) : 0)
            spoil_line(panel, lane / LANES_PER_LINE, taint_origin(worker->frame, tile, lane));
    }
}

// Two bits say which of four places an element takes: or half of a .tf32, or a pair of nibbles
// (PTX ISA 9.7.14.6.1).
static unsigned pick(unsigned bits, uint32_t metadata, unsigned at)
{
    unsigned field = bits == 32 ? 2 * at : bits == 4 ? at / 2 : at;
    unsigned place = field / 2 * 4 + (metadata >> 2 * field & 3);
    return bits == 32 ? place / 2 : bits == 4 ? 2 * place + at % 2 : place;
}

// A line of a tile takes half a lane's metadata, or all of it with elements of 8 bits or fewer.
void panel_pick(Panel *panel, const Fragment *fragment, unsigned block, const uint32_t *metadata,
                unsigned selector)
{
    unsigned bits = ptx_type(fragment->type)->bits, count = elements_per_line(fragment->type);
    for (unsigned step = 0; step < fragment->steps; step++) {
        unsigned holder = selector * fragment->steps + step;
        holder = (bits > 8 ? holder : 2 * holder + block) % LANES_PER_LINE;
        for (unsigned line = 0; line < TILE_LINES; line++) {
            uint32_t own = metadata[line * LANES_PER_LINE + holder] >> (bits > 8 ? 16 * block : 0);
            for (unsigned at = 0; at < count; at++)
                panel->picks[step * count + at][line] =
                    (uint8_t)(2 * step * count + pick(bits, own, at));
        }
    }
}

// Sums

static uint64_t bits_of_cell(PtxType type, unsigned side)
{
    return type == PTX_F16 ? UINT64_C(0xffff) << 16 * side : UINT64_MAX;
}

static void read_taints(const Frame *frame, Sums *sums, const Operand *registers, PtxType type)
{
    for (unsigned side = 0; side < 2; side++) {
        const Operand *holder = &registers[side % registers_per_sums(type)];
        FOR_EACH_LANE(lane, taint_lanes(frame, holder)) {
            if (taint_bits(frame, holder, lane) & bits_of_cell(type, side)) {
                sums->spoiled |= UINT64_C(1) << (2 * lane + side);
                sums->taints[2 * lane + side] = taint_origin(frame, holder, lane);
            }
        }
    }
}

void sums_read(Worker *worker, Sums *restrict sums, const Operand *registers, PtxType type)
{
    const void *first = slot_data(&worker->registers, registers[0].slot);
    const void *second =
        slot_data(&worker->registers, registers[registers_per_sums(type) - 1].slot);
    const uint32_t *halves = first;
    if (type == PTX_F16) {
        for (size_t lane = 0; lane < WARP_SIZE; lane++) {
            sums->words[2 * lane] = bits_of_f32(format_widen(FORMAT_F16, halves[lane]));
            sums->words[2 * lane + 1] = bits_of_f32(format_widen(FORMAT_F16, halves[lane] >> 16));
        }
    } else if (type == PTX_F64) {
        for (size_t lane = 0; lane < WARP_SIZE; lane++) {
            sums->wides[2 * lane] = ((const uint64_t *)first)[lane];
            sums->wides[2 * lane + 1] = ((const uint64_t *)second)[lane];
        }
    } else {
        UNROLLED
        for (size_t at = 0; at < ROWS_PER_REGISTER; at++) {
            Row even = ((const Row *)first)[at], odd = ((const Row *)second)[at];
            Row low = ZIP_LOW(even, odd), high = ZIP_HIGH(even, odd);
            ((Row *)sums->words)[2 * at] = LOW_HALVES(low, high);
            ((Row *)sums->words)[2 * at + 1] = HIGH_HALVES(low, high);
        }
    }
    sums->spoiled = 0;
    if (worker->frame->tainted_slots)
        read_taints(worker->frame, sums, registers, type);
}

static void write_taints(Worker *worker, const Sums *sums, const Operand *registers, PtxType type)
{
    for (unsigned at = 0; at < registers_per_sums(type); at++)
        taint_clear(worker->frame, &registers[at], ALL_LANES);
    for (unsigned cell = 0; sums->spoiled && cell < SUM_CELLS; cell++) {
        if (!(sums->spoiled >> cell & 1))
            continue;
        uint64_t bits = bits_of_cell(type, cell % 2);
        if (sums->spoiled >> (cell ^ 1) & 1)
            bits = UINT64_MAX;
        Taint taint = sums->taints[cell];
        taint.is_computed = true;
        taint_set(worker, worker->frame, &registers[cell % registers_per_sums(type)], cell / 2,
                  bits, taint);
    }
}

ALWAYS_INLINE uint32_t narrow_to_half(uint32_t bits)
{
    return format_narrow(FORMAT_F16, f32_of_bits(bits), ROUND_NEAREST, false);
}

void sums_write(Worker *worker, const Sums *restrict sums, const Operand *registers, PtxType type)
{
    void *first = slot_data(&worker->registers, registers[0].slot);
    void *second = slot_data(&worker->registers, registers[registers_per_sums(type) - 1].slot);
    if (type == PTX_F16) {
        for (size_t lane = 0; lane < WARP_SIZE; lane++)
            ((uint32_t *)first)[lane] = narrow_to_half(sums->words[2 * lane]) |
                                        narrow_to_half(sums->words[2 * lane + 1]) << 16;
    } else if (type == PTX_F64) {
        for (size_t lane = 0; lane < WARP_SIZE; lane++) {
            ((uint64_t *)first)[lane] = sums->wides[2 * lane];
            ((uint64_t *)second)[lane] = sums->wides[2 * lane + 1];
        }
    } else {
        UNROLLED
        for (size_t at = 0; at < ROWS_PER_REGISTER; at++) {
            const Row *rows = (const Row *)sums->words + 2 * at;
            Row low = LOW_HALVES(rows[0], rows[1]), high = HIGH_HALVES(rows[0], rows[1]);
            ((Row *)first)[at] = EVENS(low, high);
            ((Row *)second)[at] = ODDS(low, high);
        }
    }
    if (sums->spoiled || worker->frame->tainted_slots)
        write_taints(worker, sums, registers, type);
}

// Products

static void multiply_dense(float *products, unsigned depth, const Panel *a, const Panel *b)
{
    Row rows[TILE_LINES] = {{0}};
    for (unsigned k = 0; k < depth; k++) {
        UNROLLED
        for (unsigned row = 0; row < TILE_LINES; row++)
            rows[row] += a->singles[k][row] * *(const Row *)b->singles[k];
    }
    UNROLLED
    for (unsigned row = 0; row < TILE_LINES; row++)
        ((Row *)products)[row] = rows[row];
}

static void multiply_sparse(float *products, unsigned depth, const Panel *a, const Panel *b)
{
    Row rows[TILE_LINES] = {{0}};
    for (unsigned k = 0; k < depth; k++)
        for (unsigned row = 0; row < TILE_LINES; row++)
            rows[row] += a->singles[k][row] * *(const Row *)b->singles[a->picks[k][row]];
    memcpy(products, rows, sizeof rows);
}

static void count_differences(float *counts, unsigned depth, const Panel *a, const Panel *b)
{
    memset(counts, 0, SUM_CELLS * sizeof *counts);
    for (unsigned k = 0; k < depth; k++)
        for (unsigned row = 0; row < TILE_LINES; row++)
            for (unsigned column = 0; column < TILE_LINES; column++)
                counts[row * TILE_LINES + column] +=
                    fabsf(a->singles[k][row] - b->singles[k][column]);
}

static void add_singles(const Product *product, Sums *restrict sums, const float *products)
{
    float sign = product->negates ? -1 : 1;
    for (unsigned cell = 0; cell < SUM_CELLS; cell++) {
        float sum = f32_of_bits(sums->words[cell]) + sign * products[cell];
        sums->words[cell] = isnan(sum) ? F32_NAN : bits_of_f32(sum);
    }
}

static void add_integers(const Product *product, Sums *restrict sums, const float *products)
{
    bool saturates = product->saturates;
    for (unsigned cell = 0; cell < SUM_CELLS; cell++) {
        uint32_t old = sums->words[cell], more = (uint32_t)(int32_t)products[cell];
        uint32_t sum = old + more, overflows = ((sum ^ old) & (sum ^ more)) >> 31;
        sums->words[cell] = (overflows & saturates) ? INT32_MAX + (old >> 31) : sum;
    }
}

// Not inlined, so that it stays between the changes of the rounding mode.
static NEVER_INLINE void add_doubles(unsigned depth, Sums *restrict sums, const Panel *a,
                                     const Panel *b)
{
    for (unsigned k = 0; k < depth; k++) {
        UNROLLED
        for (unsigned row = 0; row < TILE_LINES; row++)
            for (unsigned column = 0; column < TILE_LINES; column++)
                sums->doubles[row][column] =
                    fma(a->doubles[k][row], b->doubles[k][column], sums->doubles[row][column]);
    }
}

static void spread_taints(Sums *sums, const Panel *a, const Panel *b)
{
    for (unsigned cell = 0; cell < SUM_CELLS; cell++) {
        unsigned row = cell / TILE_LINES, column = cell % TILE_LINES;
        if ((a->spoiled >> row | b->spoiled >> column) & 1) {
            sums->spoiled |= UINT64_C(1) << cell;
            sums->taints[cell] = a->spoiled >> row & 1 ? a->taints[row] : b->taints[column];
        }
    }
}

void product_add(const Product *product, Sums *sums, const Panel *a, const Panel *b)
{
    if (a->spoiled | b->spoiled)
        spread_taints(sums, a, b);
    if (product->sum_type == PTX_F64) {
        bool is_directed = product->rounding != ROUND_NEAREST;
        if (is_directed)
            host_round(product->rounding);
        add_doubles(product->depth, sums, a, b);
        if (is_directed)
            host_round(ROUND_NEAREST);
        return;
    }
    _Alignas(sizeof(Row)) float products[SUM_CELLS];
    (product->is_sparse            ? multiply_sparse
     : product->counts_differences ? count_differences
                                   : multiply_dense)(products, product->depth, a, b);
    (product->sum_type == PTX_S32 ? add_integers : add_singles)(product, sums, products);
}
