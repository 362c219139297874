// Instructions in which the lanes of a mask meet: shuffles, votes, matches, reductions, __syncwarp.
#pragma once

#include "cpu/state.h"

// After lanes of the running warp have exited: others may have been waiting only for them.
void exchange_retry(Worker *worker);

// When no strand of the running warp can run: reports one that waits for lanes which cannot come,
// and lets it go on. Returns whether there was one.
bool exchange_break_stalemate(Worker *worker);

Handler exchange_with_mask;
