"""CuPy's own kernels, a cuBLAS product, and a raw kernel. With `overrun`, that one has a bug."""

import sys

import cupy
import numpy

SOURCE = r"""
extern "C" __global__ void scale(const float *x, float *y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    y[i] = 2 * x[i]; // <- here
}
"""

count = 1000
x = cupy.arange(count, dtype=cupy.float32)
y = cupy.empty_like(x)
limit = count + 8 if "overrun" in sys.argv else count
cupy.RawKernel(SOURCE, "scale")((4,), (256,), (x, y, numpy.int32(limit)))
expected = 2 * numpy.arange(count, dtype=numpy.float32)
assert (y.get() == expected).all()
assert float((y + x).sum()) == 1.5 * expected.sum()
assert (cupy.sort(y[::-1]).get() == expected).all()
assert (cupy.cumsum(y.astype(cupy.int64)).get() == expected.astype(numpy.int64).cumsum()).all()
square = y[:900].reshape(30, 30) % 7
assert ((square @ square).get() == square.get() @ square.get()).all()
shuffled = numpy.random.default_rng(1).permutation(50_000)
assert cupy.partition(cupy.asarray(shuffled), 50)[50] == 50  # its warps count on lockstep
assert (cupy.nonzero(cupy.asarray(shuffled % 3))[0].get() == numpy.nonzero(shuffled % 3)[0]).all()
print("right")
