// Other registers are left out, so that a wait which counts its tries is still seen to repeat.
#include "cpu/fingerprint.h"

#include "cpu/cluster.h"
#include "cpu/decode/decoder.h"
#include "cpu/warp.h"

// The instructions' blocks, [first, last], of the outermost loop around `op`; just its own if none.
static void find_loop(const Code *code, const Op *op, uint32_t *first, uint32_t *last)
{
    const PtxFlow *flow = code->flow;
    uint32_t own = flow->block_of[info_of(op)->instruction];
    *first = *last = own;
    for (uint32_t number = own; number < flow->block_count; number++) {
        for (uint32_t way = 0; way < flow->blocks[number].successor_count; way++) {
            if (flow->blocks[number].successors[way] <= own) {
                *first = LESSER(*first, flow->blocks[number].successors[way]);
                *last = number;
            }
        }
    }
}

typedef LIST(Operand) Operands;

// Slots that a loop assigns.
typedef struct {
    Operands steering, stored;
} LoopState;

// Notes, by slot, the registers that `op` assigns.
static void note_assigned(const Code *code, const Op *op, const PtxOperand **holders)
{
    const PtxOperand *leaves[PTX_MOST_LEAVES];
    uint32_t count = ptx_leaves(&code->function->instructions[info_of(op)->instruction], leaves);
    for (uint32_t at = 0; at < count; at++)
        if (leaves[at]->kind == PTX_OPERAND_REGISTER && leaves[at]->is_written &&
            code->slot_of[leaves[at]->index] % BANK_COUNT == BANK_FRAME)
            holders[code->slot_of[leaves[at]->index]] = leaves[at];
}

// Of the loop around `op`. Registers share slots, so it is the last assignment before `op` that
// counts.
static const LoopState *loop_state(Worker *worker, const Code *code, const Op *op)
{
    LoopState *state = map_get(&worker->loop_states, (uintptr_t)op);
    if (state)
        return state;
    state = NEW(LoopState);
    map_put(&worker->loop_states, (uintptr_t)op, state);
    uint32_t first, last;
    find_loop(code, op, &first, &last);
    const PtxOperand **holders =
        (const PtxOperand **)try_allocate(code->register_bytes * sizeof(void *));
    if (!holders)
        return state;
    for (uint32_t step = 0; step < code->op_count; step++) {
        const Op *other = &code->ops[(op - code->ops + step) % code->op_count];
        uint32_t number = code->flow->block_of[info_of(other)->instruction];
        if (number >= first && number <= last)
            note_assigned(code, other, holders);
    }
    bool *is_stored = survey_stored(code, first, last);
    for (Slot slot = 0; slot < code->register_bytes; slot++) {
        if (!holders[slot])
            continue;
        uint32_t index = holders[slot]->index;
        Operand operand = {slot, ptx_width(code->function->registers[index].type)};
        if (code->steers[index])
            LIST_ADD(&state->steering, operand);
        else if (is_stored[index])
            LIST_ADD(&state->stored, operand);
    }
    free(is_stored);
    free(holders);
    return state;
}

static uint64_t hash_strand(Worker *worker, const Strand *strand, bool of_memory)
{
    uint64_t hash = strand->lanes;
    const Op *op = strand->op;
    for (const Frame *frame = strand->frame; frame; op = frame->call, frame = frame->caller) {
        hash = scramble(hash + (uintptr_t)op);
        if (of_memory)
            hash = hash_bytes(frame->local, align_up(frame->local_size, 4) * WARP_SIZE, hash);
        Registers registers = {.banks[BANK_FRAME] = (char *)frame->registers};
        const LoopState *state = loop_state(worker, frame->code, op);
        FOR_EACH_ITEM(operand, of_memory ? &state->stored : &state->steering)
            FOR_EACH_LANE(lane, strand->lanes)
                hash = scramble(hash + operand_get(&registers, operand, lane));
    }
    return hash;
}

static uint64_t hash_cluster(Worker *worker, Cluster *cluster, bool of_memory)
{
    uint64_t hash = worker->clock_readings;
    FOR_EACH_BLOCK(block, cluster, worker->grid) {
        if (of_memory && block->shared)
            hash = hash_bytes(block->shared, worker->grid->shared_size, hash);
        FOR_EACH_LANE(index, block->live_warps) {
            hash = scramble(hash);
            FOR_EACH_STRAND(strand, &block->warps[index]) // in any order
                hash += hash_strand(worker, strand, of_memory);
        }
    }
    return hash;
}

uint64_t fingerprint_of_registers(Worker *worker, Cluster *cluster)
{
    return hash_cluster(worker, cluster, false);
}

uint64_t fingerprint_of_memory(Worker *worker, Cluster *cluster)
{
    return hash_cluster(worker, cluster, true);
}

void fingerprint_release(Worker *worker)
{
    FOR_EACH_ENTRY(entry, &worker->loop_states) {
        LoopState *state = entry->value;
        LIST_FREE(&state->steering);
        LIST_FREE(&state->stored);
        free(state);
    }
    map_release(&worker->loop_states);
}
