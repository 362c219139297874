"""Data is left in shared memory for the next launch, but that memory ends with its block.

Numba cannot make a shared array on the host; this is the same wish in the form that it allows.

warpsan python shared_kept_between_launches.py [--fixed]
"""

import sys

import numpy as np
from numba import cuda

FIXED = "--fixed" in sys.argv


@cuda.jit
def step(out: np.ndarray, state: np.ndarray, is_first: bool) -> None:
    kept = state if FIXED else cuda.shared.array(32, np.float64)
    i = cuda.threadIdx.x
    if is_first:
        kept[i] = 1
    elif kept[i] > 0:  # <- here
        out[i] = 2


out, state = cuda.to_device(np.zeros(32)), cuda.device_array(32)
step[1, 32](out, state, True)
step[1, 32](out, state, False)
print("right" if (out.copy_to_host() == 2).all() else "wrong")
