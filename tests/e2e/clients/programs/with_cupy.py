"""CuPy kernels, right and wrong. The arguments name the functions to run."""

import sys

import cupy as cp
import numpy as np

module = cp.RawModule(
    code=r"""
extern "C" __global__ void shift(float *out, const float *source, int count, int distance)
{
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < count)
        out[index] = source[index + distance]; // <- overrun
}

extern "C" __global__ void reverse(float *data, bool waits)
{
    __shared__ float tile[64];
    tile[threadIdx.x] = data[threadIdx.x]; // <- race
    if (waits)
        __syncthreads();
    data[threadIdx.x] = tile[63 - threadIdx.x]; // <- race
}
"""
)
shift, reverse = map(module.get_function, ["shift", "reverse"])

difference = cp.ElementwiseKernel(
    "raw T x",
    "T step",
    "step = x[i + 1] - x[i]",  # <- elementwise_overrun
    "difference",
)
norm = cp.ReductionKernel("T x", "T y", "x * x", "a + b", "y = sqrt(a)", "0", "length")


def correct():
    source, out = np.arange(100, dtype=np.float32), cp.empty(99, np.float32)
    shift((4,), (32,), (out, cp.asarray(source), np.int32(99), np.int32(1)))
    assert (out.get() == source[1:]).all()

    data = cp.asarray(source[:64])
    reverse((1,), (64,), (data, True))
    assert (data.get() == source[63::-1]).all()

    assert (difference(cp.asarray(source), size=99).get() == 1).all()
    table = source.reshape(4, 25)
    assert np.allclose(norm(cp.asarray(table), axis=1).get(), np.linalg.norm(table, axis=1))


def library():
    values = np.random.default_rng(1).permutation(3000).astype(np.float32)
    data = cp.asarray(values)
    assert (cp.sort(data).get() == np.sort(values)).all()
    assert (data * 2).sum() == 2 * values.sum()
    assert (data.cumsum().get() == values.cumsum()).all()


def half_atomics():
    """Each is a compare-and-swap of the enclosing word, and the last word is half outside."""
    sums = cp.zeros(3, np.float16)
    cp.add.at(sums, cp.asarray(np.arange(90) % 3), 1)
    assert (sums.get() == 30).all()


def pools():
    for pool in (cp.get_default_memory_pool(), cp.cuda.MemoryPool(cp.cuda.malloc_managed)):
        assert isinstance(pool, cp.cuda.MemoryPool)
        with cp.cuda.using_allocator(pool.malloc):
            before = pool.used_bytes()
            data = cp.arange(200, dtype=np.float32)
            assert pool.used_bytes() - before == 1024
            assert pool.total_bytes() == pool.used_bytes() + pool.free_bytes()
            pool.set_limit(size=before + 1024)
            assert is_refused(1)
            pool.set_limit(size=0)
            assert is_refused(1 << 50)
            kind = data.data.mem.identity
            del data
            assert (pool.used_bytes(), cp.empty(0).size) == (before, 0)
            pool.free_all_blocks()
            assert pool.n_free_blocks() == 0
    assert kind == "ManagedMemory"


def is_refused(size):
    try:
        cp.empty(size, np.uint8)
    except cp.cuda.memory.OutOfMemoryError:
        return True
    return False


def graph_with_temporary():
    pool, stream = cp.cuda.MemoryPool(), cp.cuda.Stream()
    with cp.cuda.using_allocator(pool.malloc), stream:
        data = cp.arange(8)
        stream.begin_capture()
        data = data + data + data
        graph = stream.end_capture()
        graph.launch()
        assert data.get()[-1] == 21


def pool_faults():
    out = cp.empty(100, np.float32)
    with cp.cuda.using_allocator(cp.cuda.MemoryPool(cp.cuda.malloc_managed).malloc):
        source = cp.ones(100, np.float32)
    shift((4,), (32,), (out, source, np.int32(100), np.int32(1)))
    with cp.cuda.using_allocator(cp.cuda.MemoryPool().malloc):
        stale = np.uintp(cp.ones(64, np.float32).data.ptr)
    reverse((1,), (64,), (stale, True))
    cp.cuda.Device().synchronize()


def own_races():
    """CuPy's kernels for these race by design."""
    from cupyx.scipy import ndimage

    values = np.random.default_rng(1).permutation(3000).astype(np.float32)
    data = cp.asarray(values)
    assert (cp.nonzero(data > 1000)[0].get() == np.nonzero(values > 1000)[0]).all()
    assert cp.partition(data, 5).get()[5] == 5
    assert values[cp.argpartition(data, 5).get()[5]] == 5
    stripes = np.ones((30, 30), np.int32)
    stripes[:, ::3] = 0
    assert ndimage.label(cp.asarray(stripes))[1] == 10


def namesake_race():
    code = module.code.replace("reverse", "partition_kernel")
    cp.RawKernel(code, "partition_kernel")((1,), (64,), (cp.ones(64, np.float32), False))
    cp.cuda.Device().synchronize()


def overrun_in_library():
    data = cp.ones(100, np.float32)
    wide = cp.lib.stride_tricks.as_strided(data, (101,), (4,))
    cp.negative(wide).get()  # <- in library


def overrun():
    out = cp.empty(100, np.float32)
    source = cp.asarray(np.ones(100, np.float32))  # <- overrun allocated
    shift((4,), (32,), (out, source, np.int32(100), np.int32(1)))  # <- overrun launched
    cp.cuda.Device().synchronize()


def elementwise_overrun():
    source = cp.asarray(np.ones(100, np.float32))  # <- elementwise_overrun allocated
    difference(source, size=100).get()  # <- elementwise_overrun launched


def race():
    reverse((1,), (64,), (cp.asarray(np.ones(64, np.float32)), False))  # <- race launched
    cp.cuda.Device().synchronize()


def closed_library():
    square = cp.asarray(np.ones((8, 8), np.float32))
    print(square @ square)


for name in sys.argv[1:]:
    globals()[name]()
