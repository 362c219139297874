"""Numba kernels, right and wrong. The arguments name the functions to run."""

import sys

import numpy as np
from numba import cuda, float32


@cuda.jit(device=True)
def element(array, index):
    return array[index]  # <- overrun


@cuda.jit
def shift(out, source, distance):
    index = cuda.grid(1)
    if index < out.size:
        out[index] = element(source, index + distance)


@cuda.jit
def reverse(data, waits):
    tile = cuda.shared.array(64, float32)
    index = cuda.threadIdx.x
    tile[index] = data[index]  # <- race
    if waits:
        cuda.syncthreads()
    data[index] = tile[63 - index]  # <- race


@cuda.jit
def rotate(data, spare):
    index = cuda.grid(1)
    spare[index] = data[index]
    cuda.cg.this_grid().sync()
    data[index] = spare[(index + 40) % data.size]


@cuda.jit
def histogram(counts, values):
    cuda.atomic.add(counts, values[cuda.grid(1)], 1)


def correct():
    source, out = np.arange(100, dtype=np.float32), cuda.device_array(99, np.float32)
    shift[4, 32](out, cuda.to_device(source), 1)
    assert (out.copy_to_host() == source[1:]).all()

    data = cuda.to_device(source[:64])
    reverse[1, 64](data, True)
    assert (data.copy_to_host() == source[63::-1]).all()

    data = cuda.to_device(source[:96])
    rotate[3, 32](data, cuda.device_array_like(data))
    assert (data.copy_to_host() == np.roll(source[:96], -40)).all()

    counts = np.zeros(5, np.int32)
    histogram[2, 50](counts, np.arange(100) % 5)
    assert (counts == 20).all()
    assert cuda.reduce(lambda a, b: a + b)(np.arange(1000.0)) == 499500


def hard_to_give_lines():
    """Numba compiles these as they are, but not if it is asked for lines."""
    source = 'extern "C" __device__ int twice(int *out, int x) { *out = 2 * x; return 0; }'
    twice = cuda.declare_device("twice", "int32(int32)", link=cuda.CUSource(source))

    def link(out, empties):
        out[0] = twice(len(empties)) + out.reshape(2, 1)[1, 0]

    def count_references(out):
        out[1] = out[:1].view(np.uint32)[0]

    out = np.ones(2, np.int32)
    cuda.jit(link)[1, 1](out, ((), (), ()))
    cuda.config.CUDA_ENABLE_NRT = True
    cuda.jit(count_references)[1, 1](out)
    assert list(out) == [7, 7]


def overrun():
    out = cuda.device_array((100,), np.float32)
    source = cuda.to_device(np.ones(100, np.float32))  # <- overrun allocated
    shift[4, 32](out, source, 1)  # <- overrun launched
    cuda.synchronize()


def race():
    reverse[1, 64](cuda.to_device(np.ones(64, np.float32)), False)  # <- race launched
    cuda.synchronize()


for name in sys.argv[1:]:
    globals()[name]()
