"""Two dynamic shared arrays start at the same byte, so each difference is 0 instead of 1.

warpsan python two_shared_arrays.py [--fixed]
"""

import sys

import cupy as cp
import numpy as np

SOURCE = r"""
extern "C" __global__ void difference(int *values)
{
    extern __shared__ int plus_one[];
#ifdef FIXED
    int *original = plus_one + blockDim.x;
#else
    extern __shared__ int original[];
#endif
    int i = threadIdx.x, value = values[i];
    plus_one[i] = value + 1;
    original[i] = value; // <- here
    __syncthreads();
    values[i] = plus_one[i] - original[i]; // <- here
}
"""
difference = cp.RawKernel(SOURCE, "difference", ("-DFIXED",) if "--fixed" in sys.argv else ())

numbers = cp.asarray(np.arange(8, dtype=np.int32))
difference((1,), (8,), (numbers,), shared_mem=2 * numbers.nbytes)
print("right" if (numbers.get() == 1).all() else "wrong")
