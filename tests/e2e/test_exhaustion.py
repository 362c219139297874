"""Running out of memory for warpsan's own state is CUDA's error, after which the program goes on.

WARPSAN_MARGINS, a list of MiB such as "$(seq 0 4 200)", tries more limits than the usual few.
"""

import os

import pytest
from harness import FOUND, PROGRAMS, compile_cuda

EXHAUSTION = PROGRAMS / "exhaustion.cu"
NO_MEMORY = "cudaErrorMemoryAllocation"
MARGINS = os.environ.get("WARPSAN_MARGINS", "10").split()
LAUNCHES = ["frames", "races", "definedness", "releases", "heap"]
TASKS = [*LAUNCHES, "kernel", "module", "graph", "fill", "events", "allocations"]


def assert_only_the_first_finding(run):
    assert (run.status, run.kinds) == (FOUND, ["invalid-free"]), run.stdout + run.stderr
    assert "process ended" not in run.words
    assert "line" not in run.stdout


@pytest.mark.parametrize("margin", MARGINS)
@pytest.mark.parametrize("limit", ["data", "addresses"])
@pytest.mark.parametrize("task", TASKS)
def test_under_a_limit(warpsan, task, limit, margin):
    run = warpsan("--jobs=2", compile_cuda(EXHAUSTION), task, limit, margin)
    assert_only_the_first_finding(run)
    outcome, next_outcome, end = run.stdout.split()
    assert (next_outcome, end) == ("cudaSuccess", "done"), run.stderr
    assert outcome == NO_MEMORY or (outcome == "cudaSuccess" and int(margin) > 20)
    if outcome == NO_MEMORY and task not in ("allocations", "module"):  # or the device was full
        assert "no memory left for warpsan to" in run.report["unsupported"][0]
    if task in LAUNCHES:
        assert (run.report["launches"]["unchecked"] > 0) == (outcome == NO_MEMORY)


@pytest.mark.parametrize(("margin", "starts"), [(1, False), (26, False), (40, True), (70, True)])
@pytest.mark.parametrize("limit", ["data", "addresses"])
def test_limit_before_the_first_call(warpsan, limit, margin, starts):
    """The usual reserve for these jobs is 168 MiB."""
    run = warpsan("--jobs=32", compile_cuda(EXHAUSTION), "start", limit, margin)
    assert_only_the_first_finding(run)
    assert run.stdout.split() == ["cudaSuccess" if starts else NO_MEMORY, "done"], run.stderr
    assert ("no memory left for warpsan to start" in run.words) != starts


def test_each_allocation_refused_in_turn(warpsan):
    run = warpsan("--jobs=2", compile_cuda(EXHAUSTION), "refuse")
    assert_only_the_first_finding(run)
    refused, failed, end = run.stdout.split()
    assert end == "done"
    assert int(refused) > int(failed) > 100
    assert run.report["launches"]["unchecked"] > 100
