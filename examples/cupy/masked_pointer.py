"""A pointer keeps only its low 40 bits. The inline PTX stands for the miscompiled instruction.

warpsan python masked_pointer.py [--fixed]
"""

import sys

import cupy as cp
import numpy as np

SOURCE = r"""
extern "C" __global__ void copy_first(double scale, double *a, const double *b)
{
#ifndef FIXED
    asm volatile("and.b64 %0, %0, 1099511627775;" : "+l"(b)); // <- here
#endif
    a[0] = scale * b[0]; // <- here
}
"""
copy_first = cp.RawKernel(SOURCE, "copy_first", ("-DFIXED",) if "--fixed" in sys.argv else ())

a, b = cp.empty(1), cp.asarray(np.ones(1))
copy_first((1,), (1,), (2.0, a, b))
print("right" if a.get() == 2 else "wrong")
