// Products of matrices in registers: mma, mma.sp and wmma.mma (PTX ISA 9.7.14.4 to 9.7.14.6).
#include "cpu/matrix/matrix.h"
#include "cpu/matrix/product.h"
#include "cpu/taint.h"

enum { MOST_BLOCKS = 4 }; // of A's lines, and of results

typedef struct {
    Product product;
    Fragment a, b;
    const Operand *c, *d;
    PtxType c_type, d_type;
    const Operand *metadata;       // and then the selector
    bool a_is_across, b_is_across; // m8n8k4.f16: a lane holds one k of four lines
} Mma;

// Results may share slots with inputs, so they are written last. Their tiles run down the rows
// first.
static const Op *multiply(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    const Mma *mma = op->detail->extra;
    Panel a[MOST_BLOCKS], b;
    Sums sums[MOST_BLOCKS];
    if (!matrix_has_whole_warp(worker, op))
        return op;
    for (unsigned block = 0; block < mma->a.blocks; block++) {
        panel_from_registers(worker, &a[block], &mma->a, block);
        if (mma->product.is_sparse)
            panel_pick(&a[block], &mma->a, block, slot_data(registers, mma->metadata->slot),
                       (unsigned)mma->metadata[1].source->value);
    }
    size_t count = 0;
    for (unsigned column = 0; column < mma->b.blocks; column++) {
        panel_from_registers(worker, &b, &mma->b, column);
        for (unsigned row = 0; row < mma->a.blocks; row++, count++) {
            sums_read(worker, &sums[count], mma->c + count * registers_per_sums(mma->c_type),
                      mma->c_type);
            product_add(&mma->product, &sums[count], &a[row], &b);
        }
    }
    for (size_t at = 0; at < count; at++)
        sums_write(worker, &sums[at], mma->d + at * registers_per_sums(mma->d_type), mma->d_type);
    return op + 1;
}

// m8n8k4 with .f16 is four products, each in lanes 4n to 4n + 3 and those 16 above them (PTX ISA
// 9.7.14.5.1).

enum { QUADS = 4, QUAD_DEPTH = 4, QUAD_SUMS = 8 };

static unsigned quad_of(unsigned lane)
{
    return lane / 4 % QUADS;
}

static void read_quad_panels(Worker *worker, Panel panels[QUADS], const Operand *registers,
                             bool is_across)
{
    for (unsigned quad = 0; quad < QUADS; quad++)
        panels[quad].spoiled = 0;
    for (unsigned at = 0; at < WARP_SIZE * QUAD_DEPTH; at++) {
        unsigned lane = at / QUAD_DEPTH, element = at % QUAD_DEPTH, shift = 16 * (element % 2);
        unsigned k = is_across ? lane % 4 : element,
                 line = lane / 16 * 4 + (is_across ? element : lane % 4);
        const Operand *holder = &registers[element / 2];
        Panel *panel = &panels[quad_of(lane)];
        panel->singles[k][line] = format_widen(
            FORMAT_F16, (uint32_t)operand_get(&worker->registers, holder, lane) >> shift);
        if ((taint_lanes(worker->frame, holder) & lane_bit(lane)) &&
            (taint_bits(worker->frame, holder, lane) >> shift & 0xffff)) {
            panel->spoiled |= UINT32_C(1) << line;
            panel->taints[line] = taint_origin(worker->frame, holder, lane);
        }
    }
}

// `held` is as sums_read gives it: pair n of every lane is in `held[n]`.
static void regroup_sums(Sums quads[QUADS], Sums held[QUADS], PtxType type, bool to_quads)
{
    for (unsigned at = 0; at < QUADS; at++)
        (to_quads ? quads : held)[at].spoiled = 0;
    for (unsigned at = 0; at < WARP_SIZE * QUAD_SUMS; at++) {
        unsigned lane = at / QUAD_SUMS, element = at % QUAD_SUMS;
        unsigned row = lane / 16 * 4 + (type == PTX_F16 ? lane % 4 : (lane & 1) + (element & 2));
        unsigned column = type == PTX_F16 ? element : (element & 5) + (lane & 2);
        Sums *sides[2] = {&held[element / 2], &quads[quad_of(lane)]};
        unsigned cells[2] = {2 * lane + element % 2, row * TILE_LINES + column};
        Sums *to = sides[to_quads], *from = sides[!to_quads];
        to->words[cells[to_quads]] = from->words[cells[!to_quads]];
        if (from->spoiled >> cells[!to_quads] & 1) {
            to->spoiled |= UINT64_C(1) << cells[to_quads];
            to->taints[cells[to_quads]] = from->taints[cells[!to_quads]];
        }
    }
}

static const Op *multiply_in_quads(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    const Mma *mma = op->detail->extra;
    Panel a[QUADS], b[QUADS];
    Sums held[QUADS], quads[QUADS];
    if (!matrix_has_whole_warp(worker, op))
        return op;
    read_quad_panels(worker, a, mma->a.registers, mma->a_is_across);
    read_quad_panels(worker, b, mma->b.registers, mma->b_is_across);
    for (size_t at = 0; at < QUADS; at++)
        sums_read(worker, &held[at], mma->c + at * registers_per_sums(mma->c_type), mma->c_type);
    regroup_sums(quads, held, mma->c_type, true);
    for (unsigned quad = 0; quad < QUADS; quad++)
        product_add(&mma->product, &quads[quad], &a[quad], &b[quad]);
    regroup_sums(quads, held, mma->d_type, false);
    for (size_t at = 0; at < QUADS; at++)
        sums_write(worker, &held[at], mma->d + at * registers_per_sums(mma->d_type), mma->d_type);
    return op + 1;
}

static bool is_column_major(const PtxInstruction *instruction, unsigned nth)
{
    for (unsigned at = 0; at < instruction->modifier_count; at++) {
        PtxModifier modifier = instruction->modifiers[at];
        if ((modifier == PTX_MOD_ROW || modifier == PTX_MOD_COL) && !nth--)
            return modifier == PTX_MOD_COL;
    }
    return false;
}

static bool covers(const Fragment *fragment, unsigned lines, unsigned depth)
{
    return fragment->blocks * TILE_LINES == lines && fragment->blocks % fragment->group == 0 &&
           fragment->steps * elements_per_line(fragment->type) == depth;
}

Handler *choose_mma(Decoder *decoder, Op *op, OpInfo *info)
{
    (void)op;
    const PtxInstruction *instruction = info->detail.instruction;
    const PtxType *types = instruction->types;
    const PtxOperand *lists = instruction->operands;
    bool is_brief = instruction->type_count == 2, swaps = shape_is_transposed(instruction);
    PtxType factor_types[2] = {is_brief ? PTX_F16 : types[1], is_brief ? PTX_F16 : types[2]};
    Mma *mma = ARENA_NEW(&decoder->program->arena, Mma);
    info->detail.extra = mma;
    *mma = (Mma){.d = info->detail.operands, .d_type = types[0], .c_type = types[is_brief ? 1 : 3]};
    const Operand *factors[2] = {mma->d + lists[0].count, mma->d + lists[0].count + lists[1].count};
    mma->c = factors[1] + lists[2].count;
    mma->metadata = mma->c + lists[3].count;
    if (!product_describe(&mma->product, instruction, factor_types[0], factor_types[1], types[0]) ||
        (mma->c_type == PTX_F16 ? PTX_F32 : mma->c_type) != mma->product.sum_type)
        return NULL;
    unsigned rows = swaps ? instruction->n : instruction->m,
             columns = swaps ? instruction->m : instruction->n;
    if (rows * columns > MOST_BLOCKS * SUM_CELLS)
        return NULL;
    mma->a = fragment_of(factors[swaps], factor_types[swaps], rows, mma->product.depth, true);
    mma->b = fragment_of(factors[!swaps], factor_types[!swaps], columns, instruction->k, false);
    mma->a_is_across = is_column_major(instruction, 0);
    mma->b_is_across = !is_column_major(instruction, 1);
    if (instruction->opcode == PTX_MMA && factor_types[0] == PTX_F16 && rows == TILE_LINES &&
        columns == TILE_LINES && instruction->k == QUAD_DEPTH && !mma->product.is_sparse)
        return multiply_in_quads;
    if ((instruction->opcode == PTX_MMA && (mma->a_is_across || mma->b_is_across)) ||
        (mma->product.is_sparse && rows != 2 * TILE_LINES))
        return NULL;
    return covers(&mma->a, rows, mma->product.depth) && covers(&mma->b, columns, instruction->k)
               ? multiply
               : NULL;
}
