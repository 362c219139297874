"""The last block averages what the other blocks may still be writing.

warpsan python mean_across_blocks.py [--fixed]
"""

import sys

import numpy as np
from numba import cuda

FIXED = "--fixed" in sys.argv


@cuda.jit
def average(mean: np.ndarray, sums: np.ndarray) -> None:
    total = 0.0
    for row in range(sums.size):
        total += sums[row]  # <- here
    mean[0] = total / sums.size


@cuda.jit
def sum_rows(mean: np.ndarray, sums: np.ndarray, table: np.ndarray) -> None:
    row = cuda.blockIdx.x
    total = 0.0
    for value in table[row]:
        total += value
    sums[row] = total  # <- here
    cuda.syncthreads()
    if not FIXED and row == sums.size - 1:
        average(mean, sums)


mean, sums = cuda.device_array(1), cuda.to_device(np.zeros(32))
sum_rows[32, 1](mean, sums, cuda.to_device(np.ones((32, 32))))
if FIXED:
    average[1, 1](mean, sums)
print("right" if mean[0] == 32 else "wrong")
