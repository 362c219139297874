"""Many host threads, and long runs."""

import itertools

import pytest
from harness import PROGRAMS, compile_cuda

LOAD = PROGRAMS / "load.cu"
ROUNDS = 100_000
WARM_UP = 25_000  # until the records of freed allocations are used again
MOST_BYTES_A_ROUND = 16  # less than any one block from malloc


def test_sixteen_host_threads(warpsan):
    run = warpsan("--jobs=4", "--leaks", compile_cuda(LOAD), "threads", 40)
    run.assert_clean()
    assert run.report["launches"]["checked"] == 16 * 40 * 3


def growth(run):
    """In bytes and in mappings, the least of any stretch after the first. A leak shows in each, but
    a queue that is longer than ever before, on a busy machine, only in one."""
    run.assert_clean()
    columns = zip(*(map(int, line.split()) for line in run.stdout.splitlines()), strict=True)
    return [min(late - early for early, late in itertools.pairwise(column)) for column in columns]


def test_memory_stays_flat(warpsan):
    run = warpsan("--jobs=2", compile_cuda(LOAD), "churn", WARM_UP, ROUNDS, ROUNDS)
    size, mappings = growth(run)
    assert size < ROUNDS * MOST_BYTES_A_ROUND
    assert mappings < 20


def test_the_measure_sees_a_leak(warpsan):
    size, _ = growth(warpsan("--jobs=2", compile_cuda(LOAD), "leak", 1000, 20_000, 20_000))
    assert size > ROUNDS * MOST_BYTES_A_ROUND


@pytest.mark.parametrize(("size", "blocks"), [(64, 100_000), (32768, 40_000)])
def test_memory_stays_flat_while_one_kernel_frees_many_heaps(warpsan, size, blocks):
    run = warpsan("--jobs=3", compile_cuda(LOAD), "heap", size, 25_000, blocks)
    run.assert_clean()
    before, after = map(int, run.stdout.split())
    assert after - before < 16 << 20


@pytest.mark.parametrize(("earlier", "later"), [(0, 0), (20_000, 10_000)])
def test_use_of_a_recently_freed_block(warpsan, earlier, later):
    run = warpsan(compile_cuda(LOAD), "stale", earlier, later)
    assert run.kinds == ["use-after-free"], run.stderr
    assert "48-byte" in run.words
