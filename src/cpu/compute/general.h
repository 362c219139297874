// Handlers that run any form of a computing instruction. Each finds a Plan in `detail->extra`.
#pragma once

#include "cpu/compute/meanings.h"
#include "cpu/op.h"

typedef struct {
    Meaning meaning;
    unsigned result_count;
    Handler *inner; // what run_rounded calls
    Rounding host_rounding;
} Plan;

enum { MOST_RESULTS = 2, MOST_INPUTS = 5 };

Handler run_lane_by_lane;
Handler run_rounded; // runs `inner` with the host's rounding mode changed

Handler run_mov_of_pieces;
bool is_mov_of_pieces(const OpDetail *detail, unsigned result_count);
