// Spreads "may differ between threads" from register to register, and from a branch on such a
// register to all that runs before its paths meet again.
#include "ptx/steady.h"

#include "base/list.h"
#include "ptx/phase.h"

typedef struct {
    const PtxFlow *flow;
    bool *varies;             // by register
    bool *is_divided;         // by block: only some threads may be running it
    uint32_t *search_of;      // by block, and for the exit: the latest search to reach it
    uint32_t searches;        // so far
    LIST(uint32_t) registers; // that vary, and whose readers have not been looked at
    LIST(uint32_t) frontier;  // blocks of the present search
    bool is_steady;
} Spread;

static bool is_same_in_block(const PtxOperand *leaf)
{
    if (leaf->kind == PTX_OPERAND_VARIABLE)
        return leaf->variable->space != PTX_SPACE_LOCAL &&
               leaf->variable->role != PTX_VARIABLE_ARGUMENT;
    return leaf->kind != PTX_OPERAND_SPECIAL ||
           (leaf->index >= PTX_SPECIAL_NTID_X && leaf->index <= PTX_SPECIAL_CLUSTER_NCTAID_Z);
}

// Whether threads that give it the same registers get the same results. Any other memory may change
// between two threads' loads, and the carry flag is not followed.
static bool is_impartial(const PtxInstruction *instruction)
{
    PtxOpcode opcode = instruction->opcode;
    const PtxOperand *leaves[PTX_MOST_LEAVES];
    for (uint32_t at = ptx_leaves(instruction, leaves); at--;)
        if (!is_same_in_block(leaves[at]))
            return false;
    if (opcode == PTX_LD)
        return instruction->spaces[0] == PTX_SPACE_PARAM ||
               instruction->spaces[0] == PTX_SPACE_CONST;
    return opcode == PTX_CVTA || (ptx_row(opcode)->family == PTX_COMPUTES && opcode != PTX_ADDC &&
                                  opcode != PTX_SUBC && opcode != PTX_MADC);
}

static void vary_results(Spread *spread, const PtxInstruction *instruction)
{
    const PtxOperand *leaves[PTX_MOST_LEAVES];
    for (uint32_t at = ptx_leaves(instruction, leaves); at--;) {
        const PtxOperand *leaf = leaves[at];
        if (leaf->kind == PTX_OPERAND_REGISTER && leaf->is_written &&
            !spread->varies[leaf->index]) {
            spread->varies[leaf->index] = true;
            LIST_ADD(&spread->registers, leaf->index);
        }
    }
}

static void divide_block(Spread *spread, uint32_t number)
{
    const PtxBlock *block = &spread->flow->blocks[number];
    if (spread->is_divided[number])
        return;
    spread->is_divided[number] = true;
    for (uint32_t at = block->first; at < block->first + block->count; at++) {
        const PtxInstruction *instruction = &spread->flow->function->instructions[at];
        spread->is_steady &= !ptx_is_block_barrier(instruction);
        vary_results(spread, instruction);
    }
}

static void reach(Spread *spread, uint32_t block)
{
    if (spread->search_of[block] != spread->searches)
        LIST_ADD(&spread->frontier, block);
    spread->search_of[block] = spread->searches;
}

// The exit counts as a block after all others. A trap ends the launch, so nothing follows it.
static void reach_successors(Spread *spread, uint32_t number)
{
    const PtxFlow *flow = spread->flow;
    const PtxBlock *block = &flow->blocks[number];
    PtxOpcode last = flow->function->instructions[block->first + block->count - 1].opcode;
    for (uint32_t at = 0; at < block->successor_count; at++)
        reach(spread, block->successors[at]);
    if (last == PTX_RET || last == PTX_EXIT)
        reach(spread, flow->block_count);
}

static uint32_t take_earliest(Spread *spread)
{
    uint32_t *blocks = spread->frontier.items, *earliest = blocks;
    FOR_EACH_ITEM(block, &spread->frontier)
        earliest = *block < *earliest ? block : earliest;
    uint32_t taken = *earliest;
    *earliest = blocks[--spread->frontier.count];
    return taken;
}

// When one block is left, every path from the branch leads through it.
static void divide_after(Spread *spread, uint32_t branching)
{
    if (branching == PTX_UNREACHABLE || spread->is_divided[branching])
        return;
    spread->searches++;
    spread->frontier.count = 0;
    reach_successors(spread, branching);
    while (spread->frontier.count > 1 && spread->is_steady) {
        uint32_t block = take_earliest(spread);
        divide_block(spread, block);
        reach_successors(spread, block);
    }
}

static void follow_reader(Spread *spread, const PtxInstruction *reader, uint32_t varying)
{
    if (ptx_ends_block(reader))
        divide_after(spread, spread->flow->block_of[reader - reader->function->instructions]);
    else if (ptx_is_block_barrier(reader))
        spread->is_steady &= reader->guard != (int)varying;
    else
        vary_results(spread, reader);
}

bool ptx_has_steady_barriers(Arena *arena, const PtxFlow *flow, const PtxReferences *references)
{
    const PtxFunction *kernel = flow->function;
    Spread spread = {.flow = flow,
                     .varies = ARENA_ARRAY(arena, bool, kernel->register_count),
                     .is_divided = ARENA_ARRAY(arena, bool, flow->block_count),
                     .search_of = ARENA_ARRAY(arena, uint32_t, flow->block_count + 1),
                     .is_steady = true};
    for (const PtxInstruction *instruction = kernel->instructions;
         instruction < kernel->instructions + kernel->instruction_count; instruction++)
        if (!is_impartial(instruction) && !ptx_is_block_barrier(instruction))
            vary_results(&spread, instruction);
    while (spread.registers.count && spread.is_steady) {
        uint32_t varying = spread.registers.items[--spread.registers.count];
        for (const PtxReference *reader = references[varying].readers; reader;
             reader = reader->next)
            follow_reader(&spread, reader->instruction, varying);
    }
    LIST_FREE(&spread.registers);
    LIST_FREE(&spread.frontier);
    return spread.is_steady;
}
