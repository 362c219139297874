// An address that is not of the space that it is converted from stays as it is, so that the access
// which uses it can tell what it was.
#include "cpu/memory/convert.h"

#include "cpu/state.h"

// Moves the addresses that lie in window `from` to window `to`, and flips `flip` in them. Lane n's
// windows lie `from_step` and `to_step` times n further.
ALWAYS_INLINE const Op *move_window(Registers *registers, const Op *op, uint64_t from,
                                    uint64_t from_step, uint64_t to, uint64_t to_step,
                                    uint32_t flip)
{
    const Operand *operands = op->detail->operands;
    uint64_t addresses[WARP_SIZE];
    if (operands[1].width == PTX_WIDTH_64)
        copy_wides(addresses, slot_data(registers, op->slots[1]), ALL_LANES);
    for (unsigned lane = 0; operands[1].width != PTX_WIDTH_64 && lane < WARP_SIZE; lane++)
        addresses[lane] = operand_get(registers, &operands[1], lane);
    for (uint64_t lane = 0; lane < WARP_SIZE; lane++) {
        uint64_t low = addresses[lane] & UINT32_MAX;
        bool is_inside = addresses[lane] - low == from + lane * from_step && addresses[lane];
        addresses[lane] = is_inside ? to + lane * to_step + (low ^ flip) : addresses[lane];
    }
    if (operands[0].width == PTX_WIDTH_64)
        copy_wides(slot_data(registers, op->slots[0]), addresses, registers->active);
    FOR_EACH_LANE(lane, operands[0].width == PTX_WIDTH_64 ? 0 : registers->active)
        operand_set(registers, &operands[0], lane, addresses[lane]);
    return op + 1;
}

static const Op *shared_to_generic(Registers *registers, const Op *op)
{
    const Block *block = worker_of(registers)->block;
    return move_window(registers, op, 0, 0, block->cluster->shared_window, 0,
                       block->rank << SHARED_RANK_SHIFT);
}

static const Op *generic_to_shared(Registers *registers, const Op *op)
{
    const Block *block = worker_of(registers)->block;
    return move_window(registers, op, block->cluster->shared_window, 0, 0, 0,
                       block->rank << SHARED_RANK_SHIFT);
}

static const Op *local_to_generic(Registers *registers, const Op *op)
{
    const Worker *worker = worker_of(registers);
    return move_window(registers, op, 0, 0, local_window_of(worker, worker->warp, 0),
                       UINT64_C(1) << TAG_SHIFT, 0);
}

static const Op *generic_to_local(Registers *registers, const Op *op)
{
    const Worker *worker = worker_of(registers);
    return move_window(registers, op, local_window_of(worker, worker->warp, 0),
                       UINT64_C(1) << TAG_SHIFT, 0, 0, 0);
}

static bool is_in_space(const Worker *worker, PtxSpace space, uint64_t address)
{
    const Layout *layout = worker->grid->layout;
    bool is_shared = address - layout->shared < WINDOW_SIZE,
         is_local = address - layout->local < WINDOW_SIZE;
    const Allocation *allocation = allocation_near(address);
    bool is_constant = allocation && allocation->kind == ALLOCATION_CONSTANT;
    switch (space) {
    case PTX_SPACE_SHARED:
        return is_shared && (uint32_t)address >> SHARED_RANK_SHIFT == worker->block->rank;
    case PTX_SPACE_SHARED_CLUSTER:
        return is_shared;
    case PTX_SPACE_LOCAL:
        return is_local;
    case PTX_SPACE_CONST:
        return is_constant;
    case PTX_SPACE_PARAM:
        return address - layout->parameters < worker->grid->launch->kernel->parameter_size;
    default:
        return !is_shared && !is_local && !is_constant;
    }
}

static const Op *test_space(Registers *registers, const Op *op)
{
    const Operand *operands = op->detail->operands;
    FOR_EACH_LANE(lane, registers->active)
        operand_set(registers, &operands[0], lane,
                    is_in_space(worker_of(registers), op->detail->instruction->spaces[0],
                                operand_get(registers, &operands[1], lane)));
    return op + 1;
}

// What the rank in the instruction's addresses is relative to.
static unsigned rank_base(Registers *registers, const Op *op)
{
    return op->detail->instruction->spaces[0] == PTX_SPACE_GENERIC
               ? 0
               : worker_of(registers)->block->rank;
}

static const Op *map_to_block(Registers *registers, const Op *op)
{
    const uint64_t field = (uint64_t)(MOST_CLUSTER_BLOCKS - 1) << SHARED_RANK_SHIFT;
    const Operand *operands = op->detail->operands;
    FOR_EACH_LANE(lane, registers->active) {
        uint64_t rank = operand_get(registers, &operands[2], lane) ^ rank_base(registers, op);
        operand_set(registers, &operands[0], lane,
                    (operand_get(registers, &operands[1], lane) & ~field) |
                        (rank << SHARED_RANK_SHIFT & field));
    }
    return op + 1;
}

static const Op *get_rank(Registers *registers, const Op *op)
{
    const Operand *operands = op->detail->operands;
    FOR_EACH_LANE(lane, registers->active)
        operand_set(registers, &operands[0], lane,
                    (uint32_t)operand_get(registers, &operands[1], lane) >> SHARED_RANK_SHIFT ^
                        rank_base(registers, op));
    return op + 1;
}

Handler *convert_choose(const PtxInstruction *instruction)
{
    bool is_from_generic = ptx_has(instruction, PTX_MOD_TO);
    if (instruction->opcode == PTX_CVTA && instruction->spaces[0] == PTX_SPACE_LOCAL)
        return is_from_generic ? generic_to_local : local_to_generic;
    if (instruction->opcode == PTX_CVTA)
        return is_from_generic ? generic_to_shared : shared_to_generic;
    return instruction->opcode == PTX_ISSPACEP ? test_space
           : instruction->opcode == PTX_MAPA   ? map_to_block
                                               : get_rank;
}
