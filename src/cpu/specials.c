// Special registers (PTX ISA 10) and kernel arguments, spread over the lanes of their slots.
#include "cpu/specials.h"

#include <string.h>

Bank special_bank(PtxSpecial special)
{
    switch (special) {
    case PTX_SPECIAL_TID_X ... PTX_SPECIAL_TID_Z:
    case PTX_SPECIAL_LANEMASK_EQ ... PTX_SPECIAL_LANEMASK_GT:
    case PTX_SPECIAL_LANEID:
    case PTX_SPECIAL_WARPID:
        return BANK_WARP;
    case PTX_SPECIAL_CTAID_X ... PTX_SPECIAL_CTAID_Z:
    case PTX_SPECIAL_CLUSTERID_X ... PTX_SPECIAL_CLUSTERID_Z:
    case PTX_SPECIAL_CLUSTER_CTAID_X ... PTX_SPECIAL_CLUSTER_CTAID_Z:
    case PTX_SPECIAL_CLUSTER_CTARANK:
    case PTX_SPECIAL_SMID:
        return BANK_BLOCK;
    default:
        return BANK_CONSTANT;
    }
}

bool special_is_time(PtxSpecial special)
{
    return special >= PTX_SPECIAL_CLOCK && special <= PTX_SPECIAL_GLOBALTIMER_HI;
}

bool specials_include(const Program *program, PtxSpecial special)
{
    FOR_EACH_ITEM(filling, &program->banks[special_bank(special)].fillings)
        if (!filling->size && filling->special == special)
            return true;
    return false;
}

void slot_fill(void *data, PtxWidth width, uint64_t value)
{
    if (width == PTX_WIDTH_PREDICATE)
        *(LaneMask *)data = value ? ALL_LANES : 0;
    for (unsigned lane = 0; width == PTX_WIDTH_32 && lane < WARP_SIZE; lane++)
        ((uint32_t *)data)[lane] = (uint32_t)value;
    for (unsigned lane = 0; width == PTX_WIDTH_64 && lane < WARP_SIZE; lane++)
        ((uint64_t *)data)[lane] = value;
}

static uint32_t axis(Dim3 value, unsigned index)
{
    return index == 0 ? value.x : index == 1 ? value.y : value.z;
}

static uint64_t launch_special(const Grid *grid, PtxSpecial special)
{
    enum { WARPS_PER_MULTIPROCESSOR = 64 };
    const Launch *launch = grid->launch;
    uint64_t workspace = grid->workspace ? grid->workspace->address : 0;
    switch (special) {
    case PTX_SPECIAL_NTID_X ... PTX_SPECIAL_NTID_Z:
        return axis(launch->block, special - PTX_SPECIAL_NTID_X);
    case PTX_SPECIAL_NCTAID_X ... PTX_SPECIAL_NCTAID_Z:
        return axis(launch->grid, special - PTX_SPECIAL_NCTAID_X);
    case PTX_SPECIAL_NCLUSTERID_X ... PTX_SPECIAL_NCLUSTERID_Z:
        return axis(launch->grid, special - PTX_SPECIAL_NCLUSTERID_X) /
               axis(launch->cluster, special - PTX_SPECIAL_NCLUSTERID_X);
    case PTX_SPECIAL_CLUSTER_NCTAID_X ... PTX_SPECIAL_CLUSTER_NCTAID_Z:
        return axis(launch->cluster, special - PTX_SPECIAL_CLUSTER_NCTAID_X);
    case PTX_SPECIAL_CLUSTER_NCTARANK:
        return grid->cluster_size;
    case PTX_SPECIAL_IS_EXPLICIT_CLUSTER:
        return grid->cluster_size > 1;
    case PTX_SPECIAL_NWARPID:
        return WARPS_PER_MULTIPROCESSOR;
    case PTX_SPECIAL_NSMID:
        return launch->multiprocessors;
    case PTX_SPECIAL_GRIDID:
        return grid->generation;
    case PTX_SPECIAL_DYNAMIC_SMEM_SIZE:
        return launch->dynamic_shared_size;
    case PTX_SPECIAL_TOTAL_SMEM_SIZE:
    case PTX_SPECIAL_AGGR_SMEM_SIZE:
        return grid->program->kernel->dynamic_shared_offset + launch->dynamic_shared_size;
    case PTX_SPECIAL_RESERVED_SMEM_OFFSET_1: // cooperative groups of several warps meet there
        return grid->reserved_shared;
    case PTX_SPECIAL_ENVREG1: // cooperative_groups.h finds a grid's barrier through these two
        return workspace >> 32;
    case PTX_SPECIAL_ENVREG2:
        return (uint32_t)workspace;
    default:
        return 0;
    }
}

static uint64_t argument(const Grid *grid, const Filling *filling)
{
    uint64_t value = 0;
    memcpy(&value, grid->launch->arguments + filling->offset, filling->size);
    unsigned spare = 64 - 8 * filling->size;
    return filling->is_signed ? (uint64_t)((int64_t)(value << spare) >> spare) : value;
}

void specials_fill_launch(Grid *grid)
{
    Program *program = grid->program;
    FOR_EACH_ITEM(filling, &program->banks[BANK_CONSTANT].fillings)
        slot_fill(program->constants + filling->slot - BANK_CONSTANT, filling->width,
                  filling->size ? argument(grid, filling) : launch_special(grid, filling->special));
}

static uint64_t block_special(const Grid *grid, const Block *block, Dim3 index, PtxSpecial special)
{
    Dim3 cluster = grid->launch->cluster;
    switch (special) {
    case PTX_SPECIAL_CTAID_X ... PTX_SPECIAL_CTAID_Z:
        return axis(index, special - PTX_SPECIAL_CTAID_X);
    case PTX_SPECIAL_CLUSTERID_X ... PTX_SPECIAL_CLUSTERID_Z:
        return axis(index, special - PTX_SPECIAL_CLUSTERID_X) /
               axis(cluster, special - PTX_SPECIAL_CLUSTERID_X);
    case PTX_SPECIAL_CLUSTER_CTAID_X ... PTX_SPECIAL_CLUSTER_CTAID_Z:
        return axis(dim3_at(cluster, block->rank), special - PTX_SPECIAL_CLUSTER_CTAID_X);
    case PTX_SPECIAL_CLUSTER_CTARANK:
        return block->rank;
    default:
        return block->order.id % grid->launch->multiprocessors;
    }
}

void specials_fill_block(const Grid *grid, Block *block)
{
    Dim3 index = inquiry_block_index(&grid->inquiry, block->order.id);
    FOR_EACH_ITEM(filling, &grid->program->banks[BANK_BLOCK].fillings)
        slot_fill(block->specials + filling->slot - BANK_BLOCK, filling->width,
                  block_special(grid, block, index, filling->special));
}

static uint32_t thread_special(const Grid *grid, unsigned warp, unsigned lane, PtxSpecial special)
{
    LaneMask own = lane_bit(lane), below = own - 1;
    switch (special) {
    case PTX_SPECIAL_TID_X ... PTX_SPECIAL_TID_Z:
        return axis(dim3_at(grid->launch->block, warp * WARP_SIZE + lane),
                    special - PTX_SPECIAL_TID_X);
    case PTX_SPECIAL_LANEID:
        return lane;
    case PTX_SPECIAL_LANEMASK_EQ:
        return own;
    case PTX_SPECIAL_LANEMASK_LE:
        return below | own;
    case PTX_SPECIAL_LANEMASK_LT:
        return below;
    case PTX_SPECIAL_LANEMASK_GE:
        return ~below;
    case PTX_SPECIAL_LANEMASK_GT:
        return ~(below | own);
    default:
        return warp;
    }
}

void specials_fill_warp(const Grid *grid, Warp *warp, unsigned index)
{
    Registers registers = {.banks[BANK_WARP] = warp->specials - BANK_WARP};
    FOR_EACH_ITEM(filling, &grid->program->banks[BANK_WARP].fillings)
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            operand_set(&registers, &(Operand){filling->slot, filling->width}, lane,
                        thread_special(grid, index, lane, filling->special));
}

// Time is made up, so that a seed repeats its run and a loop that waits for the clock ends soon.
const Op *read_time(Registers *registers, const Op *op)
{
    enum { TICKS_PER_READING = 1000 };
    Worker *worker = worker_of(registers);
    worker->time += TICKS_PER_READING;
    const Code *code = worker->frame->code;
    const PtxOperand *result = code->function->instructions[info_of(op)->instruction].operands;
    worker->clock_readings += result->kind != PTX_OPERAND_REGISTER || code->steers[result->index];
    bool is_high = op->offset == PTX_SPECIAL_CLOCK_HI || op->offset == PTX_SPECIAL_GLOBALTIMER_HI;
    slot_fill(slot_data(registers, op->slots[0]), op->slots[1], worker->time >> (is_high ? 32 : 0));
    return op + 1;
}
