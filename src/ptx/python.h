// The user's arguments of kernels that were written in Python. Both set `argument` in the kernel's
// parameters, and leave it where they cannot tell.
#pragma once

#include "ptx/module.h"

// Numba passes an array as several parameters. The kernel's name is mangled from the types.
void ptx_number_numba_arguments(PtxFunction *kernel);

// Triton passes no constants. python/warpsan_clients/triton.py has renamed the parameters.
void ptx_number_triton_arguments(PtxFunction *kernel);
