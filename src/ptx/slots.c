// Gives registers their slots: liveness, then a linear scan over the blocks in their order.
#include "ptx/flow.h"

enum { GROUP = 64 }; // registers whose liveness is found together, a bit each

typedef struct Mention {
    uint32_t block;
    bool is_exposed; // read before the block assigns it; otherwise assigned
    struct Mention *next;
} Mention;

typedef struct Life {
    uint32_t start, end; // positions, from 1 and inclusive; 0 if no reachable instruction uses it
    Mention *mentions;   // latest first
    bool crosses_blocks;
    struct Life *next_starting, *next_ending;
} Life;

typedef struct {
    uint32_t start, end;
    uint64_t live_in, live_out, assigned;
    bool is_pending;
} BlockState;

typedef struct {
    Arena scratch;
    const PtxFlow *flow;
    PtxSlots *slots;
    Life *lives;
    BlockState *blocks;
} Scan;

static void extend(Life *life, uint32_t position)
{
    life->start = life->start ? LESSER(life->start, position) : position;
    life->end = GREATER(life->end, position);
}

static void mention(Scan *scan, uint32_t index, uint32_t block, bool reads)
{
    Life *life = &scan->lives[index];
    const Mention *latest = life->mentions;
    if (latest && latest->block == block && (reads || !latest->is_exposed))
        return;
    life->mentions =
        arena_copy(&scan->scratch, &(Mention){block, reads, life->mentions}, sizeof(Mention));
    life->crosses_blocks |= reads;
}

static void note_instruction(Scan *scan, const PtxInstruction *instruction, uint32_t block,
                             uint32_t position)
{
    const PtxOperand *leaves[PTX_MOST_LEAVES];
    uint32_t count = ptx_leaves(instruction, leaves);
    bool is_guarded = instruction->guard != PTX_UNGUARDED;
    if (is_guarded) {
        extend(&scan->lives[instruction->guard], position);
        mention(scan, (uint32_t)instruction->guard, block, true);
    }
    for (uint32_t at = 0; at < count; at++) {
        if (leaves[at]->kind != PTX_OPERAND_REGISTER)
            continue;
        extend(&scan->lives[leaves[at]->index], position);
        if (leaves[at]->is_read)
            mention(scan, leaves[at]->index, block, true);
    }
    for (uint32_t at = 0; at < count && !is_guarded; at++)
        if (leaves[at]->kind == PTX_OPERAND_REGISTER && leaves[at]->is_written)
            mention(scan, leaves[at]->index, block, false);
}

// The blocks from `low` to `high` are all that a group has touched.
typedef struct {
    uint32_t low, high;
} Span;

static void make_live(Scan *scan, Span *span, uint32_t block, uint64_t bits)
{
    BlockState *state = &scan->blocks[block];
    state->is_pending |= (bits & ~state->live_in) != 0;
    state->live_in |= bits;
    *span = (Span){LESSER(span->low, block), GREATER(span->high, block)};
}

// Returns whether a back edge left work for another sweep.
static bool sweep(Scan *scan, Span *span)
{
    bool again = false;
    for (uint32_t at = span->high + 1; at-- > span->low;) {
        if (!scan->blocks[at].is_pending)
            continue;
        scan->blocks[at].is_pending = false;
        const PtxBlock *block = &scan->flow->blocks[at];
        for (uint32_t edge = 0; edge < block->predecessor_count; edge++) {
            uint32_t from = block->predecessors[edge];
            BlockState *state = &scan->blocks[from];
            state->live_out |= scan->blocks[at].live_in;
            make_live(scan, span, from, state->live_out & ~state->assigned);
            again |= from >= at && state->is_pending;
        }
    }
    return again;
}

static void extend_all(Life **group, uint64_t bits, uint32_t position)
{
    for (; bits; bits &= bits - 1)
        extend(group[__builtin_ctzll(bits)], position);
}

static void find_liveness(Scan *scan, Life **group, unsigned count)
{
    Span span = {UINT32_MAX, 0};
    for (unsigned bit = 0; bit < count; bit++) {
        for (const Mention *seen = group[bit]->mentions; seen; seen = seen->next) {
            make_live(scan, &span, seen->block, (uint64_t)seen->is_exposed << bit);
            scan->blocks[seen->block].assigned |= (uint64_t)!seen->is_exposed << bit;
        }
    }
    while (sweep(scan, &span))
        continue;
    for (uint64_t bits = scan->blocks[0].live_in; bits; bits &= bits - 1)
        scan->slots->read_unassigned[group[__builtin_ctzll(bits)] - scan->lives] = true;
    uint64_t started = 0, ended = 0;
    for (uint32_t at = span.low; at <= span.high; at++) {
        extend_all(group, scan->blocks[at].live_in & ~started, scan->blocks[at].start);
        started |= scan->blocks[at].live_in;
    }
    for (uint32_t at = span.high + 1; at-- > span.low;) {
        BlockState *state = &scan->blocks[at];
        extend_all(group, state->live_out & ~ended, state->end);
        ended |= state->live_out;
        state->live_in = state->live_out = state->assigned = 0;
    }
}

static void linear_scan(Scan *scan, uint32_t last_position)
{
    const PtxFunction *function = scan->flow->function;
    PtxSlots *slots = scan->slots;
    Life **starting = ARENA_ARRAY(&scan->scratch, Life *, last_position + 1);
    Life **ending = ARENA_ARRAY(&scan->scratch, Life *, last_position + 1);
    for (Life *life = scan->lives; life < scan->lives + function->register_count; life++) {
        life->next_starting = starting[life->start];
        life->next_ending = ending[life->end];
        starting[life->start] = ending[life->end] = life;
    }
    uint32_t *free_slots[PTX_WIDTH_COUNT], free_count[PTX_WIDTH_COUNT] = {0};
    for (int width = 0; width < PTX_WIDTH_COUNT; width++)
        free_slots[width] = ARENA_ARRAY(&scan->scratch, uint32_t, function->register_count);
    for (uint32_t position = 1; position <= last_position; position++) {
        for (const Life *life = starting[position]; life; life = life->next_starting) {
            PtxWidth width = ptx_width(function->registers[life - scan->lives].type);
            slots->slot_of[life - scan->lives] = free_count[width]
                                                     ? free_slots[width][--free_count[width]]
                                                     : slots->slot_count[width]++;
        }
        for (const Life *life = ending[position]; life; life = life->next_ending) {
            PtxWidth width = ptx_width(function->registers[life - scan->lives].type);
            free_slots[width][free_count[width]++] = slots->slot_of[life - scan->lives];
        }
    }
}

PtxSlots *ptx_assign_slots(Arena *arena, const PtxFlow *flow)
{
    const PtxFunction *function = flow->function;
    Scan scan = {.flow = flow, .slots = ARENA_NEW(arena, PtxSlots)};
    scan.slots->slot_of = ARENA_ARRAY(arena, uint32_t, function->register_count);
    scan.slots->read_unassigned = ARENA_ARRAY(arena, bool, function->register_count);
    scan.lives = ARENA_ARRAY(&scan.scratch, Life, function->register_count);
    scan.blocks = ARENA_ARRAY(&scan.scratch, BlockState, flow->block_count);
    uint32_t position = 0;
    for (uint32_t block = 0; block < flow->block_count; block++) {
        const PtxInstruction *first = &function->instructions[flow->blocks[block].first];
        scan.blocks[block].start = position + 1;
        for (uint32_t at = 0; at < flow->blocks[block].count; at++)
            note_instruction(&scan, first + at, block, ++position);
        scan.blocks[block].end = position;
    }
    Life *group[GROUP];
    unsigned count = 0;
    for (uint32_t at = 0; at < function->register_count; at++) {
        if (scan.lives[at].crosses_blocks)
            group[count++] = &scan.lives[at];
        if (count == GROUP || (count && at + 1 == function->register_count)) {
            find_liveness(&scan, group, count);
            count = 0;
        }
    }
    linear_scan(&scan, position);
    arena_release(&scan.scratch);
    return scan.slots;
}
