"""PyCUDA kernels, right and wrong. The arguments name the functions to run."""

import sys

import numpy as np
import pycuda.autoinit
from pycuda import driver, gpuarray, tools
from pycuda.compiler import SourceModule

module = SourceModule("""
    __global__ void shift(float *out, const float *source, int count, int distance)
    {
        int index = blockIdx.x * blockDim.x + threadIdx.x;
        if (index < count)
            out[index] = source[index + distance]; // <- overrun
    }

    __global__ void reverse(float *data, int waits)
    {
        __shared__ float tile[64];
        tile[threadIdx.x] = data[threadIdx.x]; // <- race
        if (waits)
            __syncthreads();
        data[threadIdx.x] = tile[63 - threadIdx.x]; // <- race
    }
""")
shift, reverse = map(module.get_function, ["shift", "reverse"])
SHAPE = {"grid": (4, 1), "block": (32, 1, 1)}


def correct():
    source, out = np.arange(100, dtype=np.float32), gpuarray.empty(99, np.float32)
    shift(out, gpuarray.to_gpu(source), np.int32(99), np.int32(1), **SHAPE)
    assert (out.get() == source[1:]).all()

    data = gpuarray.to_gpu(source[:64])
    reverse(data, np.int32(1), block=(64, 1, 1))
    assert (data.get() == source[63::-1]).all()


def lockstep_sum():
    assert gpuarray.sum(gpuarray.to_gpu(np.arange(5000.0))).get() == 5000 * 4999 / 2


def pools():
    pool = tools.DeviceMemoryPool()
    data = gpuarray.to_gpu(np.arange(64, dtype=np.float32), allocator=pool.allocate)
    assert isinstance(data.gpudata, driver.PooledDeviceAllocation)
    assert (len(data.gpudata), pool.active_blocks) == (256, 1)
    reverse(data.gpudata, np.int32(1), block=(64, 1, 1))
    assert (data + data)[1:].get()[0] == 124
    assert pool.active_blocks == 1
    data.gpudata.free()
    pool.free_held()
    assert (pool.active_blocks, pool.held_blocks) == (0, 0)


def pool_faults():
    pool = tools.DeviceMemoryPool()
    source = gpuarray.to_gpu(np.ones(100, np.float32), allocator=pool.allocate)
    shift(gpuarray.empty_like(source), source, np.int32(100), np.int32(1), **SHAPE)
    stale = np.uintp(int(pool.allocate(256)))
    reverse(stale, np.int32(1), block=(64, 1, 1))
    pycuda.autoinit.context.synchronize()


def overrun():
    out = gpuarray.empty(100, np.float32)
    source = gpuarray.to_gpu(np.ones(100, np.float32))  # <- overrun allocated
    shift(out, source, np.int32(100), np.int32(1), **SHAPE)  # <- overrun launched
    pycuda.autoinit.context.synchronize()


def race():
    data = gpuarray.to_gpu(np.ones(64, np.float32))
    reverse(data, np.int32(0), block=(64, 1, 1))  # <- race launched
    pycuda.autoinit.context.synchronize()


for name in sys.argv[1:]:
    globals()[name]()
