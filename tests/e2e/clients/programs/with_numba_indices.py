"""Indices at the edges of their axes, and beyond. The arguments name the functions to run."""

import sys

import numpy as np
from numba import cuda, float32, int32, uint8, uint64
from numba.cuda import random

WEIGHTS = np.array([[1, 2, 3], [4, 5, 6]], np.int32)
PARTICLE = np.dtype([("mass", np.int32), ("place", np.int32, (2, 3))])


@cuda.jit(device=True)
def corners(table):
    rows, columns = table.shape
    last = (uint64(rows - 1), int32(-1))
    return table[-rows, -columns] + table[last] + table[0][uint8(columns - 1)] + table.T[-1, 0]


def add_corners(out, table, nothing, scalar):
    out[-1] = corners(table) + corners(table[::-1, 1:]) + scalar[()]
    for index in range(nothing.shape[1]):
        out[0] += nothing[0, index]
    row = table[table.shape[0] + 1]  # only a view, which is not used
    out[0] += row.size + table[2, 199]


@cuda.jit
def spaces(out, particles):
    dynamic = cuda.shared.array(0, int32)
    first, second = dynamic[:4], dynamic[4:]
    tile, own = cuda.shared.array((4, 3), int32), cuda.local.array((2, 3), int32)
    weights, index = cuda.const.array_like(WEIGHTS), cuda.threadIdx.x
    for column in range(3):
        own[index % 2, column] = weights[index % 2, column]
        tile[index, column] = own[index % 2 - 2, column]
    first[index], second[index - 4] = index, particles[index].place[1, 2]
    cuda.syncthreads()
    out[index] = tile[index - 1, -1] + first[3] + dynamic[7]
    particles[index + 4] = particles[index]


@cuda.jit
def draw(out, states):
    out[cuda.grid(1)] = random.xoroshiro128p_uniform_float32(states, cuda.grid(1))


def edges():
    table = np.arange(600).reshape(3, 200)
    expected = sum(t[0, 0] + t[-1, -1] + 2 * t[0, -1] for t in (table, table[::-1, 1:])) + 7
    for options in ({}, {"debug": True, "opt": False}):
        out = np.zeros(2, np.int64)
        cuda.jit(**options)(add_corners)[1, 1](out, table, np.zeros((3, 0), int), np.array(7))
        assert list(out) == [200 + 599, expected]

    out, particles = np.zeros(4, np.int32), np.zeros(8, PARTICLE)
    particles["place"][3, 1, 2] = 100
    spaces[1, 4, 0, 32](out, particles)
    assert list(out) == [109, 106, 109, 106]
    assert particles["place"][7, 1, 2] == 100

    out = np.zeros(8, np.float32)
    draw[1, 8](out, random.create_xoroshiro128p_states(8, seed=1))
    assert len(set(out)) == 8


@cuda.jit
def multiply_add(out, terms):
    out[0] = terms[0] * terms[1] + terms[2]


def rounding():
    """The product is not rounded, as on a GPU."""
    out = np.zeros(1, np.float32)
    multiply_add[1, 1](out, np.array([1 + 2**-13, 1 - 2**-13, -1], np.float32))
    assert out[0] == -(2**-26), out


@cuda.jit
def stray(out, table, column, unsigned):
    own = cuda.local.array((2, 2), float32)
    own[0, 0] = own[0, 1] = own[1, 0] = own[1, 1] = table[0, 0]
    out[0] = table[1, column]  # <- past the row
    table[2, -column - 1] = 0  # <- before the row
    out[1] = table[0, 1:3][column - 2]  # <- past the slice
    out[2] = table[1, unsigned]  # <- unsigned
    out[3] = own[0, column - 2]  # <- local
    out[4] = table[column, 0]  # <- past the allocation


def strays():
    table = cuda.to_device(np.ones((4, 4), np.float32))
    stray[1, 1](cuda.device_array(5, np.float32), table, 4, np.uint64(2**64 - 1))
    cuda.synchronize()


for name in sys.argv[1:]:
    globals()[name]()
