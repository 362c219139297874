// The instructions in which a whole warp moves or multiplies matrices (PTX ISA 9.7.14 and 9.7.15).
#pragma once

#include "cpu/decode/decoder.h"
#include "cpu/state.h"

Chooser choose_matrix;

// Ends the launch: `strand` is at such an instruction, and the `absent` lanes cannot join it.
void matrix_report_absentees(Worker *worker, const Strand *strand, LaneMask absent);

// For the files of this folder.

Chooser choose_tile_move, choose_wmma_access, choose_mma, choose_wgmma;

void matrix_await_warp(Worker *worker, const Op *op);

// Otherwise the handler returns `op`, and runs again once the other lanes have come.
static inline bool matrix_has_whole_warp(Worker *worker, const Op *op)
{
    if (LIKELY(worker->registers.active == ALL_LANES))
        return true;
    matrix_await_warp(worker, op);
    return false;
}

// A warp accesses a matrix as a whole: only once all its lanes have come, and a load is over for
// all of them when any goes on.
static inline void matrix_order_lanes(Worker *worker)
{
    if (worker->grid->checks_races)
        order_warp_barrier(worker->warp->order, ALL_LANES, true);
}

static inline bool matrix_is_sparse(const PtxInstruction *instruction)
{
    return ptx_has(instruction, PTX_MOD_SP) || ptx_has(instruction, PTX_MOD_SP_ORDERED_METADATA);
}
