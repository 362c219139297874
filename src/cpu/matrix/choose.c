// Picks the handlers of matrix instructions, and gathers the lanes of a warp for them.
#include "cpu/matrix/matrix.h"
#include "cpu/sync/exchange.h"
#include "cpu/warp.h"

void matrix_report_absentees(Worker *worker, const Strand *strand, LaneMask absent)
{
    Warp *warp = worker->warp;
    Witness *witness = &worker->witness;
    Finding *finding =
        failure_begin(worker, LAUNCH_ILLEGAL_INSTRUCTION, FINDING_WARP_SYNC, "called",
                      place_of(strand->frame, strand->op), first_lane(strand->lanes));
    if (!finding)
        return;
    finding->message = finding_text(
        finding, "%s needs all 32 lanes of a warp, but %u never reach it (0x%08x)",
        ptx_row(strand->op->detail->instruction->opcode)->name, lane_count(absent), absent);
    const Strand *elsewhere = NULL;
    FOR_EACH_STRAND(other, warp)
        elsewhere = other->lanes & absent ? other : elsewhere;
    if (elsewhere) {
        Site *site =
            witness_site(witness, finding, "waits", place_of(elsewhere->frame, elsewhere->op),
                         thread_of(warp, first_lane(elsewhere->lanes)));
        site->incidental = true;
        site->note = "other lanes wait here instead";
    } else {
        finding_add_note(finding, "those lanes have exited, or the block has no threads for them");
    }
    finding->help = "a matrix is spread over all lanes: make the conditions and early returns "
                    "before it the same for a whole warp, and the block's size a multiple of 32";
    witness_submit(witness, finding);
}

void matrix_await_warp(Worker *worker, const Op *op)
{
    LaneMask lanes = worker->registers.active;
    if (lanes == worker->warp->live) {
        matrix_report_absentees(worker, &(Strand){op, worker->frame, lanes}, ~lanes);
        return;
    }
    strand_split(worker, lanes, op, STRAND_AT_EXCHANGE, ALL_LANES);
    exchange_retry(worker);
}

Handler *choose_matrix(Decoder *decoder, Op *op, OpInfo *info)
{
    switch (info->detail.instruction->opcode) {
    case PTX_LDMATRIX:
    case PTX_STMATRIX:
    case PTX_MOVMATRIX:
        return choose_tile_move(decoder, op, info);
    case PTX_WMMA_LOAD:
    case PTX_WMMA_STORE:
        return choose_wmma_access(decoder, op, info);
    case PTX_MMA:
    case PTX_WMMA_MMA:
        return choose_mma(decoder, op, info);
    default:
        return choose_wgmma(decoder, op, info);
    }
}
