"""A record is copied to the device, but the shape that it points to stays on the host.

warpsan python record_with_host_metadata.py [--fixed]
"""

import sys

import cupy as cp
import numpy as np

SOURCE = r"""
struct Shape { long long rows, columns; };
struct Grid { long long id; const Shape *shape; };

extern "C" __global__ void count_cells(long long *out, const Grid *grid)
{
    *out = grid->shape->rows * grid->shape->columns; // <- here
}
"""
count_cells = cp.RawKernel(SOURCE, "count_cells")

on_host = np.array([10, 10])
on_device = cp.asarray(on_host)
address = on_device.data.ptr if "--fixed" in sys.argv else on_host.ctypes.data
out, grid = cp.empty(1, np.int64), cp.asarray(np.array([1, address]))
count_cells((1,), (1,), (out, grid))
print("right" if out.get() == 100 else "wrong")
