"""Threads that wait give way soon, however the loop is written and built."""

import re

import pytest
from harness import FOUND, PROGRAMS, compile_cuda, lines_ending_in, lines_named

SOURCE = PROGRAMS / "library_waits.cu"


@pytest.fixture(scope="module", params=[(), ("-G",)], ids=["optimized", "debug"])
def program(request):
    return compile_cuda(SOURCE, *request.param)


@pytest.mark.parametrize(
    "kernel",
    [
        "each_thread_locks",
        "each_thread_polls",
        "lane_polls_for_warp",
        "thread_polls_for_block",
        "polls_many_flags",
    ],
)
def test_wait_is_noticed(warpsan, program, kernel):
    run = warpsan("--jobs=1", "--count-instructions", program, kernel)
    run.assert_clean()
    assert int(re.search(r"ran (\d+) thread-instructions", run.stderr)[1]) < 30_000_000


@pytest.mark.parametrize(
    "kernel",
    ["scans_in_lockstep", "tile_of_two_warps", "counts_through_shared", "counts_through_global"],
)
def test_no_false_alarm(warpsan, program, kernel):
    warpsan(program, kernel).assert_clean()


@pytest.mark.parametrize(
    ("kernel", "kind", "says"),
    [
        ("waits_for_nobody", "deadlock", "`turn` to change, but it stays 0"),
        ("reads_clock_while_waiting", "deadlock", "the launch can never end"),
        ("counts_tries_of_lock", "deadlock", "`turn` to change, but it stays 1"),
        ("calls_barrier_in_branch", "barrier-divergence", "wait at different barriers"),
    ],
)
def test_fault(warpsan, program, kernel, kind, says):
    run = warpsan(program, kernel)
    assert (run.status, run.kinds) == (FOUND, [kind]), run.stderr
    assert lines_ending_in(SOURCE, kernel) <= lines_named(run.findings[0], SOURCE.name), run.stderr
    assert says in run.words


def test_surplus_of_an_mbarrier_is_told(warpsan, program):
    run = warpsan(program, "arrives_too_often")
    assert "has had 1 arrival too many and lacks 32 bytes" in run.words


def test_grid_barrier_asks_for_its_launch(warpsan, program):
    run = warpsan(program, "grid_is_not_cooperative")
    assert run.kinds == ["trap"]
    assert "cudaLaunchCooperativeKernel" in run.findings[0]["help"]
