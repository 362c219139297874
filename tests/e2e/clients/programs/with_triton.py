"""Triton kernels, right and wrong, without torch. The arguments name the functions to run."""

import sys

import numpy as np
import triton
import triton.language as tl
from device_array import DeviceArray


@triton.jit
def softmax(out, source, columns, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * columns + tl.arange(0, BLOCK)
    inside = tl.arange(0, BLOCK) < columns
    row = tl.load(source + offsets, mask=inside, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, axis=0))
    tl.store(out + offsets, powers / tl.sum(powers, axis=0), mask=inside)


@triton.jit
def matmul(c, a, b, size, depth, TILE: tl.constexpr, STEP: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, depth, STEP):
        inner = start + tl.arange(0, STEP)
        left = tl.load(a + rows[:, None] * depth + inner[None, :], inner[None, :] < depth, 0.0)
        right = tl.load(b + inner[:, None] * size + columns[None, :], inner[:, None] < depth, 0.0)
        total = tl.dot(left, right, total)
    tl.store(c + rows[:, None] * size + columns[None, :], total)


@triton.jit
def increment(data, stride, BLOCK: tl.constexpr):
    places = data + tl.program_id(0) * stride + tl.arange(0, BLOCK)
    tl.store(places, tl.load(places) + 1)  # <- race


@triton.jit
def copy(out, BLOCK: tl.constexpr, stride, source):
    offsets = (tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)) * stride
    tl.store(out + offsets, tl.load(source + offsets))  # <- overrun


triton.runtime.driver.active.get_current_stream(0)  # makes the context current
random = np.random.default_rng(1)


def correct():
    table = random.normal(size=(5, 200)).astype(np.float32)
    out = DeviceArray(np.zeros_like(table))
    softmax[(5,)](out, DeviceArray(table), 200, BLOCK=256)
    assert np.allclose(out.get(), np.exp(table) / np.exp(table).sum(axis=1, keepdims=True))


def small_block():
    """All 128 threads load, and only the 16 owners store."""
    data = DeviceArray(np.arange(64, dtype=np.int32))
    increment[(4,)](data, 16, BLOCK=16)
    assert list(data.get()) == list(range(1, 65))


def matrix_product():
    """With more than 48 KiB of shared memory, and a last step that is partly masked."""
    a = random.integers(-4, 5, (128, 112)).astype(np.float16)
    b = random.integers(-4, 5, (112, 128)).astype(np.float16)
    c = DeviceArray(np.zeros((128, 128), np.float32))
    matmul[(1, 1)](c, DeviceArray(a), DeviceArray(b), 128, 112, TILE=128, STEP=64, num_stages=3)
    assert (c.get() == a.astype(np.float32) @ b.astype(np.float32)).all()


def overrun():
    out = DeviceArray(np.zeros(128, np.float32))
    source = DeviceArray(np.ones(100, np.float32))  # <- overrun allocated
    copy[(1,)](out, 128, 1, source)  # <- overrun launched
    out.get()


def tuned_overrun():
    """Only the second configuration overruns, with loads of eight elements each."""
    configurations = [triton.Config({"BLOCK": size}, num_warps=1) for size in (128, 256)]
    out, source = DeviceArray(np.zeros(256, np.float16)), DeviceArray(np.ones(128, np.float16))
    tuned = triton.autotune(configurations, key=[])(copy)
    tuned[(1,)](out, stride=1, source=source)
    assert tuned.best_config == configurations[0]
    out.get()


def race():
    data = DeviceArray(np.zeros(256, np.int32))
    increment[(2,)](data, 64, BLOCK=128)  # <- race launched
    data.get()


for name in sys.argv[1:]:
    globals()[name]()
