// The products of a warpgroup (PTX ISA 9.7.15). Each of its four warps computes 16 rows as soon as
// it issues one. For the race check, shared memory is being read until the wait.
#include "cpu/control.h"
#include "cpu/matrix/matrix.h"
#include "cpu/matrix/product.h"
#include "cpu/memory/swizzle.h"
#include "cpu/sync/async.h"
#include "cpu/sync/barrier.h"
#include "cpu/warp.h"

enum { GROUP_WARPS = 4, ROW_BLOCKS = 2, TILES_PER_READ = WARP_SIZE / TILE_LINES };
enum { DESCRIBED_BYTES = 1 << 18, DESCRIBED_LINES = DESCRIBED_BYTES / TILE_LINE_BYTES };

typedef struct {
    Fragment fragment;                 // its registers are the descriptor, if it has sites
    const AccessSite *values, *checks; // the first leaves races to the second
    bool is_across;                    // M- or N-major
} Factor;

typedef struct {
    Product product;
    Factor a, b;
    PtxType sum_type;
    const Operand *metadata; // and then the selector
    const Operand *keeps_sums;
} Wgmma;

// Descriptors (PTX ISA 9.7.15.5.1.2)

typedef struct {
    uint32_t start, leading, stride;
    unsigned span, base; // of the swizzle
    unsigned array;
} Descriptor;

// The array that holds the offset, or else the last before it, which is then overrun.
static unsigned array_at(const Grid *grid, uint32_t offset)
{
    const PtxKernel *kernel = grid->program->kernel;
    unsigned best = 0;
    for (uint32_t at = 0; at < kernel->shared_count; at++) {
        unsigned number = shared_array_number(kernel, at);
        uint32_t start = grid->arrays[number].offset;
        if (start <= offset && (!best || start > grid->arrays[best].offset))
            best = number;
    }
    return best;
}

static Descriptor read_descriptor(const Worker *worker, const Factor *factor)
{
    static const unsigned spans[] = {SWIZZLE_UNIT, 128, 64, 32};
    uint64_t bits = operand_get(&worker->registers, factor->fragment.registers, 0);
    uint32_t start = (uint32_t)(bits << 4) % DESCRIBED_BYTES;
    return (Descriptor){.start = start,
                        .leading = (uint32_t)(bits >> 16 << 4) % DESCRIBED_BYTES,
                        .stride = (uint32_t)(bits >> 32 << 4) % DESCRIBED_BYTES,
                        .span = spans[bits >> 62],
                        .base = bits >> 49 & 7,
                        .array = array_at(worker->grid, start)};
}

// A swizzle's span holds several tiles side by side: along k, or along the lines if they are
// across.
static uint32_t start_of_tile(const Descriptor *descriptor, bool is_across, unsigned block,
                              unsigned step)
{
    unsigned abreast = descriptor->span / TILE_LINE_BYTES;
    bool swaps = is_across && abreast > 1;
    unsigned inner = swaps ? block : step, outer = swaps ? step : block;
    return descriptor->start + outer * descriptor->stride + inner / abreast * descriptor->leading +
           inner % abreast * TILE_LINE_BYTES;
}

// Reading shared memory

// The lines that one warp reads of one factor.
typedef struct {
    Async async;
    const AccessSite *site;
    Place place;
    unsigned array;
    uint32_t lines[DESCRIBED_LINES / WARP_SIZE];
} Reading;

static void watch(Worker *worker, const Request *request, Region *region, const Spread *spread,
                  void *unused)
{
    (void)unused;
    access_watch_read(worker, request->site, request->place, region, spread, request->issued);
}

static void complete_reading(Worker *worker, Async *operation, LaneMask lanes)
{
    (void)lanes;
    const Reading *reading = (Reading *)operation;
    Request request = {reading->site, reading->place, ALL_LANES, &operation->issued};
    unsigned count = 0;
    for (uint32_t word = 0; word < COUNT_OF(reading->lines); word++) {
        FOR_EACH_LANE(bit, reading->lines[word]) {
            request.addresses[count++ % WARP_SIZE] =
                shared_address(reading->array, (word * WARP_SIZE + bit) * TILE_LINE_BYTES);
            if (count % WARP_SIZE == 0)
                access_visit(worker, &request, (Visitor){watch}, NULL);
        }
    }
    request.lanes = (LaneMask)low_bits(count % WARP_SIZE);
    access_visit(worker, &request, (Visitor){watch}, NULL);
}

typedef struct {
    const Factor *factor;
    Descriptor descriptor;
    Reading *reading;
} Reader;

// The operation is issued at once, so that the queue owns it whatever happens.
static Reader start_reading(Worker *worker, const Op *op, const Factor *factor)
{
    Reader reader = {factor, read_descriptor(worker, factor), NEW(Reading)};
    reader.reading->async = (Async){.kind = ASYNC_MATRICES, .complete = complete_reading};
    reader.reading->site = factor->checks;
    reader.reading->place = place_of(worker->frame, op);
    reader.reading->array = reader.descriptor.array;
    async_issue(worker, &reader.reading->async);
    return reader;
}

// Fills panels from `block` on: one, or as many as one access reaches.
static bool read_panels(Worker *worker, const Reader *reader, Panel *panels, unsigned block,
                        unsigned count)
{
    const Descriptor *descriptor = &reader->descriptor;
    const Factor *factor = reader->factor;
    unsigned steps = factor->fragment.steps;
    Request request = {factor->values, reader->reading->place,
                       (LaneMask)low_bits(count * steps * TILE_LINES)};
    for (unsigned tile = 0; tile < count * steps; tile++) {
        uint32_t start =
            start_of_tile(descriptor, factor->is_across, block + tile / steps, tile % steps);
        for (unsigned line = 0; line < TILE_LINES; line++) {
            uint32_t offset = swizzle((start + line * descriptor->span) % DESCRIBED_BYTES,
                                      descriptor->span, descriptor->base);
            request.addresses[tile * TILE_LINES + line] = shared_address(descriptor->array, offset);
            unsigned number = offset / TILE_LINE_BYTES;
            reader->reading->lines[number / WARP_SIZE] |= lane_bit(number % WARP_SIZE);
        }
    }
    Parcel lines, words;
    if (!access_read(worker, &request, &lines))
        return false;
    for (unsigned at = 0; at < count * steps; at++) {
        Tile tile = {&lines, TILE_LINE_BYTES, at};
        words.tainted = 0;
        if (factor->is_across)
            tile_copy(tile_of_words(&words), tile, true);
        panel_add_tile(&panels[at / steps], factor->fragment.type, at % steps,
                       factor->is_across ? tile_of_words(&words) : tile);
    }
    return true;
}

// Handlers

static bool has_whole_group(Worker *worker, const Op *op)
{
    if (!matrix_has_whole_warp(worker, op))
        return false;
    unsigned first = warp_index(worker->warp) / GROUP_WARPS * GROUP_WARPS;
    if ((~worker->block->live_warps >> first & low_bits(GROUP_WARPS)) == 0)
        return true;
    Finding *finding = failure_begin(worker, LAUNCH_ILLEGAL_INSTRUCTION, FINDING_WARP_SYNC,
                                     "called", place_of(worker->frame, op), 0);
    failure_submit(worker, finding,
                   "wgmma needs all 4 warps of a warpgroup, but some are not running",
                   "give the block a multiple of 128 threads, and make the conditions and early "
                   "returns before it the same for threads 128n to 128n + 127");
    return false;
}

static bool read_rows(Worker *worker, const Op *op, Panel a[ROW_BLOCKS])
{
    const Wgmma *wgmma = op->detail->extra;
    if (wgmma->a.values) {
        Reader reader = start_reading(worker, op, &wgmma->a);
        unsigned first = warp_index(worker->warp) % GROUP_WARPS * ROW_BLOCKS;
        if (!read_panels(worker, &reader, a, first, ROW_BLOCKS))
            return false;
    }
    for (unsigned block = 0; block < ROW_BLOCKS; block++) {
        if (!wgmma->a.values)
            panel_from_registers(worker, &a[block], &wgmma->a.fragment, block);
        if (wgmma->product.is_sparse)
            panel_pick(&a[block], &wgmma->a.fragment, block,
                       slot_data(&worker->registers, wgmma->metadata->slot),
                       (unsigned)wgmma->metadata[1].source->value);
    }
    return true;
}

static void add_columns(Worker *worker, const Op *op, const Panel a[ROW_BLOCKS], const Panel *b,
                        size_t block, bool keeps_sums)
{
    const Wgmma *wgmma = op->detail->extra;
    for (size_t row = 0; row < ROW_BLOCKS; row++) {
        const Operand *registers =
            &op->detail->operands[(block * ROW_BLOCKS + row) * registers_per_sums(wgmma->sum_type)];
        Sums sums;
        if (keeps_sums) {
            sums_read(worker, &sums, registers, wgmma->sum_type);
        } else {
            memset(sums.words, 0, sizeof sums.words);
            sums.spoiled = 0;
        }
        product_add(&wgmma->product, &sums, &a[row], b);
        sums_write(worker, &sums, registers, wgmma->sum_type);
    }
}

static const Op *multiply(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    const Wgmma *wgmma = op->detail->extra;
    const Fragment *columns = &wgmma->b.fragment;
    Panel a[ROW_BLOCKS], b[2];
    if (!has_whole_group(worker, op))
        return op;
    matrix_order_lanes(worker);
    if (!read_rows(worker, op, a))
        return op;
    bool keeps_sums = operand_get(registers, wgmma->keeps_sums, 0);
    Reader reader = start_reading(worker, op, &wgmma->b);
    for (unsigned block = 0, count; block < columns->blocks; block += count) {
        count = LESSER((unsigned)TILES_PER_READ / columns->steps, columns->blocks - block);
        if (!read_panels(worker, &reader, b, block, count))
            return op;
        for (unsigned at = 0; at < count; at++)
            add_columns(worker, op, a, &b[at], block + at, keeps_sums);
    }
    return op + 1;
}

// A product is one operation of all four warps, and is over for all when one has waited for it:
// libraries let a single thread hand the buffer back. So the warps meet here.
static const Op *wait_for_products(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    if (!matrix_has_whole_warp(worker, op))
        return op;
    unsigned in_flight = worker->block->async_count;
    async_wait(registers, op);
    if (worker->block->async_count == in_flight)
        return op + 1;
    return barrier_arrive_at(worker, op, NAMED_BARRIERS + warp_index(worker->warp) / GROUP_WARPS);
}

static Handler *choose_wait(Decoder *decoder, OpInfo *info)
{
    Program *program = decoder->program;
    Operand count = {slot_constant(decoder, PTX_WIDTH_32, (uint64_t)GROUP_WARPS * WARP_SIZE),
                     PTX_WIDTH_32};
    BarrierForm form = {.count = arena_copy(&program->arena, &count, sizeof count), .waits = true};
    info->detail.extra = arena_copy(&program->arena, &form, sizeof form);
    info->phase = EVERY_ACCESS;
    program->has_partial_barriers = true;
    program->barrier_count = BARRIER_COUNT;
    return wait_for_products;
}

static void add_sites(Decoder *decoder, const OpInfo *info, Factor *factor)
{
    AccessSite site = {.region = decoder->program->region_count++,
                       .instruction = info->instruction,
                       .space = PTX_SPACE_SHARED,
                       .size = TILE_LINE_BYTES};
    factor->checks = arena_copy(&decoder->program->arena, &site, sizeof site);
    site.is_exempt = true;
    factor->values = arena_copy(&decoder->program->arena, &site, sizeof site);
}

// The constants after scale-d: the signs of A and B, then whether each one in memory is across.
static bool read_constants(Wgmma *wgmma, const Operand *next, const Operand *end)
{
    for (unsigned at = 0; at < 2 && next < end; at++)
        wgmma->product.negates ^= (int32_t)next++->source->value < 0;
    if (wgmma->a.values && next < end)
        wgmma->a.is_across = next++->source->value;
    wgmma->b.is_across = next < end && next->source->value;
    return !(wgmma->a.is_across || wgmma->b.is_across) ||
           ptx_type(wgmma->b.fragment.type)->bits == 16;
}

static Handler *choose_product(Decoder *decoder, OpInfo *info)
{
    const PtxInstruction *instruction = info->detail.instruction;
    const PtxType *types = instruction->types;
    Wgmma *wgmma = ARENA_NEW(&decoder->program->arena, Wgmma);
    info->detail.extra = wgmma;
    wgmma->sum_type = types[0];
    if (!product_describe(&wgmma->product, instruction, types[1], types[2], types[0]) ||
        types[0] == PTX_F64 || wgmma->product.depth != 2 * elements_per_line(types[1]) ||
        instruction->m != GROUP_WARPS * ROW_BLOCKS * TILE_LINES || instruction->n % TILE_LINES)
        return NULL;
    const PtxOperand *rows = &instruction->operands[1];
    const Operand *a = info->detail.operands + instruction->operands[0].count;
    const Operand *b = a + (rows->kind == PTX_OPERAND_LIST ? rows->count : 1);
    wgmma->a.fragment =
        fragment_of(a, types[1], ROW_BLOCKS * TILE_LINES, wgmma->product.depth, true);
    wgmma->b.fragment = fragment_of(b, types[2], instruction->n, instruction->k, false);
    if (rows->kind != PTX_OPERAND_LIST)
        add_sites(decoder, info, &wgmma->a);
    add_sites(decoder, info, &wgmma->b);
    wgmma->metadata = b + 1;
    wgmma->keeps_sums = b + (wgmma->product.is_sparse ? 3 : 1);
    return read_constants(wgmma, wgmma->keeps_sums + 1,
                          info->detail.operands + info->detail.operand_count)
               ? multiply
               : NULL;
}

Handler *choose_wgmma(Decoder *decoder, Op *op, OpInfo *info)
{
    op->offset = ASYNC_MATRICES;
    decoder->program->has_asynchronous_operations = true;
    switch (info->detail.instruction->opcode) {
    case PTX_WGMMA_MMA_ASYNC:
        return choose_product(decoder, info);
    case PTX_WGMMA_COMMIT_GROUP:
        return async_commit;
    case PTX_WGMMA_WAIT_GROUP:
        return choose_wait(decoder, info);
    default: // the fence: registers are never in flight here
        return control_nothing;
    }
}
