// Findings in CuPy's own kernels, whose source the user has never seen.
#pragma once

#include <jansson.h>

// Gives the launch in such a completed finding a note, with which reports quote the user's line.
// The stacks stay as they are: findings are merged and suppressed by them.
void cupy_point_at_caller(json_t *finding);
