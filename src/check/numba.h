// The checks of subscripts that python/warpsan_clients/numba_indices.py compiles into kernels.
#pragma once

#include "check/bad_access.h"

// False if the access is the program's own, and not the sign of a check that failed.
bool numba_report_bad_index(Witness *witness, const BadAccess *bad);
