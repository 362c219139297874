"""Runs programs on a warpsan that is built under ThreadSanitizer; see scripts/sanitize."""

import subprocess

import pytest
from cases import assert_passes, cases_in
from harness import PROGRAMS, WARPSAN, compile_cuda, run_command

# Its kernels seed a compare-and-swap with a plain load. That race is harmless, but the workers that
# carry out the two instructions have it too.
RACES_ON_PURPOSE = "sync_compare_and_swap_loops"
RACE_FREE = [case for case in cases_in("clean") if case.name != RACES_ON_PURPOSE]


@pytest.fixture
def watched(tmp_path):
    """The programs are not instrumented, since the stubs that nvcc writes for kernels race."""
    libraries = subprocess.run(["ldd", WARPSAN], capture_output=True, text=True, check=True).stdout
    runtime = next(word for word in libraries.split() if "/libtsan" in word)

    def run(*command):
        report = tmp_path / "report.json"
        options = ["--jobs=4", "--json", report]
        done = run_command([WARPSAN, *options, *command], tmp_path, {"LD_PRELOAD": runtime}, report)
        assert "ThreadSanitizer" not in done.stderr, done.stderr
        return done

    return run


@pytest.mark.parametrize("seed", [0, 1])
def test_sixteen_host_threads(watched, seed):
    program = compile_cuda(PROGRAMS / "load.cu")
    assert_passes(watched(f"--seed={seed}", "--leaks", program, "threads", "100"))


def test_workers_that_pause_to_give_back_heap_blocks(watched):
    assert_passes(watched(compile_cuda(PROGRAMS / "load.cu"), "heap", "8192", "8000"))


@pytest.mark.parametrize("case", RACE_FREE, ids=lambda case: case.name)
def test_correct_program(watched, case):
    assert_passes(watched(case.build()))
