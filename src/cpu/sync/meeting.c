// The results of shuffles, votes, matches and reductions, with their undefined bits.
#include "cpu/sync/meeting.h"

#include "cpu/compute/compute.h"
#include "cpu/decode/decoder.h"
#include "cpu/memory/spread.h"
#include "cpu/specials.h"
#include "cpu/sync/exchange.h"
#include "cpu/taint.h"

// The strands that take part, and what they bring.
typedef struct {
    Worker *worker;
    const Strand *parts;
    unsigned part_count;
    const PtxInstruction *instruction; // any of theirs
    LaneMask lanes;
    LaneMask tainted;
    uint64_t inputs[WARP_SIZE], input_bits[WARP_SIZE];
    Taint taints[WARP_SIZE];
} Meeting;

#define FOR_EACH_PART(part, meeting)                                                             \
    for (const Strand *part = (meeting)->parts; part < (meeting)->parts + (meeting)->part_count; \
         part++)

static unsigned result_count(const Op *op)
{
    return op->detail->operand_count > 1 && op->detail->operands[1].source->is_written ? 2 : 1;
}

static const Operand *input_of(const Op *op, unsigned nth)
{
    return &op->detail->operands[result_count(op) + nth];
}

static void gather(Meeting *meeting)
{
    FOR_EACH_PART(part, meeting) {
        Registers registers = registers_of(meeting->worker, meeting->worker->warp, part);
        const Operand *input = input_of(part->op, 0);
        FOR_EACH_LANE(lane, part->lanes)
            meeting->inputs[lane] = operand_get(&registers, input, lane);
        LaneMask tainted = part->lanes & taint_lanes(part->frame, input);
        meeting->tainted |= tainted;
        FOR_EACH_LANE(lane, tainted) {
            meeting->input_bits[lane] = taint_bits(part->frame, input, lane);
            meeting->taints[lane] = taint_origin(part->frame, input, lane);
        }
    }
}

// Gives one lane its value, and its predicate if the instruction has one.
static void give(const Strand *part, const Registers *registers, unsigned lane, uint64_t value,
                 bool predicate)
{
    const Operand *results = part->op->detail->operands;
    operand_set(registers, &results[0], lane, value);
    if (result_count(part->op) == 2)
        operand_set(registers, &results[1], lane, predicate);
}

static void clear_results(const Strand *part)
{
    for (unsigned at = 0; part->frame->tainted_slots && at < result_count(part->op); at++)
        taint_clear(part->frame, &part->op->detail->operands[at], part->lanes);
}

// Shuffles (PTX ISA 9.7.9.6)

typedef enum { SHUFFLE_UP, SHUFFLE_DOWN, SHUFFLE_BUTTERFLY, SHUFFLE_INDEX } ShuffleMode;

static ShuffleMode shuffle_mode(const PtxInstruction *instruction)
{
    return ptx_has(instruction, PTX_MOD_UP)     ? SHUFFLE_UP
           : ptx_has(instruction, PTX_MOD_DOWN) ? SHUFFLE_DOWN
           : ptx_has(instruction, PTX_MOD_BFLY) ? SHUFFLE_BUTTERFLY
                                                : SHUFFLE_INDEX;
}

// Fills in each lane's source, and returns the lanes whose source is in range.
static LaneMask shuffle_sources(const Registers *registers, const Op *op,
                                uint32_t sources[WARP_SIZE])
{
    typedef int32_t SignedChunk __attribute__((vector_size(CHUNK_BYTES)));
    const uint32_t *amounts = slot_data(registers, input_of(op, 1)->slot);
    const uint32_t *limits = slot_data(registers, input_of(op, 2)->slot);
    ShuffleMode mode = (ShuffleMode)op->offset;
    LaneMask in_range = 0;
    for (unsigned start = 0; start < WARP_SIZE; start += CHUNK_WORDS) {
        WordChunk lane = CHUNK_LANES + start, amount = *(const WordChunk *)(amounts + start) & 31;
        WordChunk limit = *(const WordChunk *)(limits + start), segment = limit >> 8 & 31;
        SignedChunk bound = (SignedChunk)((lane & segment) | (limit & 31 & ~segment));
        WordChunk source = mode == SHUFFLE_UP          ? lane - amount
                           : mode == SHUFFLE_DOWN      ? lane + amount
                           : mode == SHUFFLE_BUTTERFLY ? lane ^ amount
                                                       : (lane & segment) | (amount & ~segment);
        WordChunk fits = (WordChunk)(mode == SHUFFLE_UP ? (SignedChunk)source >= bound
                                                        : (SignedChunk)source <= bound);
        *(WordChunk *)(sources + start) = lane ^ ((lane ^ source) & fits);
        in_range |= mask_of_word_chunk(fits) << start;
    }
    return in_range;
}

static void shuffle(Meeting *meeting)
{
    Worker *worker = meeting->worker;
    FOR_EACH_PART(part, meeting) {
        Registers registers = registers_of(worker, worker->warp, part);
        uint32_t sources[WARP_SIZE];
        LaneMask in_range = shuffle_sources(&registers, part->op, sources);
        const Operand *result = &part->op->detail->operands[0];
        clear_results(part);
        FOR_EACH_LANE(lane, part->lanes) {
            unsigned source = sources[lane];
            bool is_present = meeting->lanes & lane_bit(source);
            give(part, &registers, lane, is_present ? meeting->inputs[source] : 0,
                 in_range & lane_bit(lane));
            if (meeting->tainted & lane_bit(source))
                taint_set(worker, part->frame, result, lane, meeting->input_bits[source],
                          meeting->taints[source]);
            else if (!is_present && worker->grid->checks_sync)
                taint_set(worker, part->frame, result, lane, UINT64_MAX,
                          taint_of_absent_lane(&worker->sources, place_of(part->frame, part->op),
                                               source));
        }
    }
}

// A whole warp without undefined values needs none of that.
static bool is_whole_warp(Registers *registers, const Op *op)
{
    const OpDetail *detail = op->detail;
    const uint32_t *masks = slot_data(registers, detail->operands[detail->operand_count - 1].slot);
    LaneMask common = registers->active;
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        common &= masks[lane];
    return common == ALL_LANES && !worker_of(registers)->frame->tainted_slots;
}

static const Op *shuffle_whole_warp(Registers *registers, const Op *op)
{
    if (!is_whole_warp(registers, op))
        return exchange_with_mask(registers, op);
    const Operand *operands = op->detail->operands;
    const uint32_t *inputs = slot_data(registers, input_of(op, 0)->slot);
    uint32_t sources[WARP_SIZE], values[WARP_SIZE];
    LaneMask in_range = shuffle_sources(registers, op, sources);
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        values[lane] = inputs[sources[lane]];
    copy_words(slot_data(registers, operands[0].slot), values, ALL_LANES);
    if (result_count(op) == 2)
        *(LaneMask *)slot_data(registers, operands[1].slot) = in_range;
    return op + 1;
}

static const Op *ballot_whole_warp(Registers *registers, const Op *op)
{
    if (!is_whole_warp(registers, op))
        return exchange_with_mask(registers, op);
    slot_fill(slot_data(registers, op->slots[0]), PTX_WIDTH_32,
              *(const LaneMask *)slot_data(registers, op->slots[1]));
    return op + 1;
}

// Results that depend on all lanes

static LaneMask lanes_equal_to(const Meeting *meeting, uint64_t value)
{
    LaneMask equal = 0;
    FOR_EACH_LANE(lane, meeting->lanes)
        equal |= (LaneMask)(meeting->inputs[lane] == value) << lane;
    return equal;
}

static uint64_t vote(const Meeting *meeting)
{
    LaneMask ayes = lanes_equal_to(meeting, 1);
    if (ptx_has(meeting->instruction, PTX_MOD_BALLOT))
        return ayes;
    if (ptx_has(meeting->instruction, PTX_MOD_ANY))
        return ayes != 0;
    return ayes == meeting->lanes || (!ayes && ptx_has(meeting->instruction, PTX_MOD_UNI));
}

static uint64_t reduce(const Meeting *meeting)
{
    const PtxInstruction *instruction = meeting->instruction;
    PtxModifier operation = PTX_MOD_ADD;
    compute_find_reduction(instruction, &operation);
    uint64_t total = meeting->inputs[first_lane(meeting->lanes)];
    FOR_EACH_LANE(lane, meeting->lanes & (meeting->lanes - 1))
        total =
            compute_atomic(operation, instruction->types[0], true, total, meeting->inputs[lane], 0);
    return total;
}

// The bits of a lane's result that undefined inputs reach. A ballot or match has one for each lane.
static uint64_t spoiled_bits(const Meeting *meeting, unsigned lane)
{
    const PtxInstruction *instruction = meeting->instruction;
    if (ptx_has(instruction, PTX_MOD_BALLOT))
        return meeting->tainted;
    if (instruction->opcode == PTX_MATCH && ptx_has(instruction, PTX_MOD_ANY))
        return meeting->tainted & lane_bit(lane) ? UINT64_MAX : meeting->tainted;
    bool is_any = ptx_has(instruction, PTX_MOD_ANY);
    bool is_decided = instruction->opcode == PTX_VOTE && !ptx_has(instruction, PTX_MOD_UNI) &&
                      (lanes_equal_to(meeting, is_any) & ~meeting->tainted);
    return is_decided ? 0 : UINT64_MAX;
}

static void pool_inputs(Meeting *meeting)
{
    PtxOpcode opcode = meeting->instruction->opcode;
    unsigned leader = first_lane(meeting->lanes);
    bool matches_any = opcode == PTX_MATCH && ptx_has(meeting->instruction, PTX_MOD_ANY);
    bool all_match =
        opcode == PTX_MATCH && lanes_equal_to(meeting, meeting->inputs[leader]) == meeting->lanes;
    uint64_t common = opcode == PTX_VOTE    ? vote(meeting)
                      : opcode == PTX_REDUX ? reduce(meeting)
                      : opcode == PTX_ELECT ? leader
                      : all_match           ? meeting->lanes
                                            : 0;
    Taint taint = meeting->tainted ? meeting->taints[first_lane(meeting->tainted)] : (Taint){0};
    taint.is_computed = true;
    FOR_EACH_PART(part, meeting) {
        Registers registers = registers_of(meeting->worker, meeting->worker->warp, part);
        clear_results(part);
        FOR_EACH_LANE(lane, part->lanes) {
            give(part, &registers, lane,
                 matches_any ? lanes_equal_to(meeting, meeting->inputs[lane]) : common,
                 opcode == PTX_ELECT ? lane == leader : all_match);
            if (meeting->tainted)
                taint_set(meeting->worker, part->frame, &part->op->detail->operands[0], lane,
                          spoiled_bits(meeting, lane), taint);
        }
    }
}

// Lanes that have exited count as arrived if the mask names them.
static void order_lanes(Worker *worker, LaneMask lanes, LaneMask mask)
{
    Warp *warp = worker->warp;
    LaneMask all = (LaneMask)low_bits(worker->grid->thread_count - warp_index(warp) * WARP_SIZE);
    lanes |= mask & all & ~warp->live;
    order_warp_barrier(warp->order, lanes, lanes == all);
}

void meet(Worker *worker, const Strand *parts, unsigned part_count)
{
    Meeting meeting;
    meeting.worker = worker;
    meeting.parts = parts;
    meeting.part_count = part_count;
    meeting.instruction = parts->op->detail->instruction;
    meeting.lanes = meeting.tainted = 0;
    FOR_EACH_PART(part, &meeting)
        meeting.lanes |= part->lanes;
    PtxOpcode opcode = meeting.instruction->opcode;
    if (opcode == PTX_BAR_WARP_SYNC) {
        if (worker->grid->checks_races)
            order_lanes(worker, meeting.lanes, parts->awaited);
        return;
    }
    if (opcode != PTX_ELECT)
        gather(&meeting);
    (opcode == PTX_SHFL ? shuffle : pool_inputs)(&meeting);
}

// The forms from before sm_70 take whichever lanes are there.
static const Op *exchange_among_active(Registers *registers, const Op *op)
{
    meet(worker_of(registers), &(Strand){op, worker_of(registers)->frame, registers->active}, 1);
    return op + 1;
}

static const Op *give_active_mask(Registers *registers, const Op *op)
{
    taint_clear_results(worker_of(registers), op);
    FOR_EACH_LANE(lane, registers->active)
        operand_set(registers, &op->detail->operands[0], lane, registers->active);
    return op + 1;
}

Handler *choose_exchange(Decoder *decoder, Op *op, OpInfo *info)
{
    (void)decoder;
    const PtxInstruction *instruction = info->detail.instruction;
    if (instruction->opcode == PTX_ACTIVEMASK)
        return give_active_mask;
    if (instruction->opcode == PTX_REDUX && ptx_type(instruction->types[0])->class == PTX_FLOAT)
        return NULL;
    op->offset = shuffle_mode(instruction);
    if (!ptx_has(instruction, PTX_MOD_SYNC))
        return instruction->opcode == PTX_SHFL || instruction->opcode == PTX_VOTE
                   ? exchange_among_active
                   : NULL;
    if (ptx_has(instruction, PTX_MOD_BALLOT) && info->detail.operands[0].width == PTX_WIDTH_32)
        return ballot_whole_warp;
    return instruction->opcode == PTX_SHFL ? shuffle_whole_warp : exchange_with_mask;
}
