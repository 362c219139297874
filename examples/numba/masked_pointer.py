"""A pointer keeps only its low 40 bits. The intrinsic stands for the miscompiled instruction.

warpsan python masked_pointer.py [--fixed]
"""

import sys
from typing import Any

import numpy as np
from numba import cuda, types
from numba.cuda.extending import intrinsic

MASK = -1 if "--fixed" in sys.argv else 2**40 - 1


@intrinsic
def miscompiled(typing_context: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.ptrtoint(data, context.get_value_type(types.int64))
        return builder.inttoptr(builder.and_(address, address.type(MASK)), data.type)

    return types.CPointer(array.dtype)(array), generate


@cuda.jit
def copy_first(scale: float, a: np.ndarray, b: np.ndarray) -> None:
    source = miscompiled(b)  # <- here
    a[0] = scale * source[0]  # <- here


a = cuda.device_array(1)
copy_first[1, 1](2.0, a, cuda.to_device(np.ones(1)))
print("right" if a[0] == 2 else "wrong")
