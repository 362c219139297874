"""Two dynamic shared arrays start at the same byte, so each difference is 0 instead of 1.

warpsan python two_shared_arrays.py [--fixed]
"""

import sys

import numpy as np
from numba import cuda

FIXED = "--fixed" in sys.argv


@cuda.jit
def difference(values: np.ndarray) -> None:
    plus_one = cuda.shared.array(0, np.int32)
    original = cuda.shared.array(0, np.int32)
    if FIXED:
        original = original[values.size :]
    i = cuda.threadIdx.x
    value = values[i]
    plus_one[i] = value + 1
    original[i] = value  # <- here
    cuda.syncthreads()
    values[i] = plus_one[i] - original[i]  # <- here


numbers = cuda.to_device(np.arange(8, dtype=np.int32))
difference[1, 8, 0, 2 * numbers.nbytes](numbers)
print("right" if (numbers.copy_to_host() == 1).all() else "wrong")
