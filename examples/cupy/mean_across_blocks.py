"""The last block averages what the other blocks may still be writing.

warpsan python mean_across_blocks.py [--fixed]
"""

import sys

import cupy as cp
import numpy as np

SOURCE = r"""
__device__ void average(double *mean, const double *sums)
{
    double total = 0;
    for (int row = 0; row < 32; row++)
        total += sums[row]; // <- here
    *mean = total / 32;
}

extern "C" __global__ void sum_rows(double *mean, double *sums, const double *table, bool averages)
{
    double total = 0;
    for (int column = 0; column < 32; column++)
        total += table[blockIdx.x * 32 + column];
    sums[blockIdx.x] = total; // <- here
    __syncthreads();
    if (averages && blockIdx.x == gridDim.x - 1)
        average(mean, sums);
}

extern "C" __global__ void finish(double *mean, const double *sums) { average(mean, sums); }
"""
module = cp.RawModule(code=SOURCE)

fixed = "--fixed" in sys.argv
mean, sums, table = cp.empty(1), cp.zeros(32), cp.asarray(np.ones((32, 32)))
module.get_function("sum_rows")((32,), (1,), (mean, sums, table, not fixed))
if fixed:
    module.get_function("finish")((1,), (1,), (mean, sums))
print("right" if mean.get() == 32 else "wrong")
