"""A record is copied to the device, but the shape that it points to stays on the host.

warpsan python record_with_host_metadata.py [--fixed]
"""

import sys
from typing import Any

import numpy as np
from numba import cuda, types
from numba.cuda.extending import intrinsic


@intrinsic
def as_pointer(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    return types.CPointer(types.int64)(types.uint64), generate


@cuda.jit
def count_cells(out: np.ndarray, grids: np.ndarray) -> None:
    shape = as_pointer(grids[0].shape_address)
    out[0] = shape[0] * shape[1]  # <- here


on_host = np.array([10, 10])
on_device = cuda.to_device(on_host)
address = on_host.ctypes.data
if "--fixed" in sys.argv:
    address = on_device.__cuda_array_interface__["data"][0]
record = np.dtype([("id", np.int64), ("shape_address", np.uint64)], align=True)
grids = np.array([(1, address)], record)
out = cuda.device_array(1, np.int64)
count_cells[1, 1](out, cuda.to_device(grids))
print("right" if out[0] == 100 else "wrong")
