"""--keep-going, --timeout and the line of progress."""

import re

import pytest
from harness import FOUND, PROGRAMS, ROOT, compile_cuda, lines_named, marked_lines, on_terminal

SOURCE = PROGRAMS / "reproducers.cu"


@pytest.fixture(scope="module")
def program():
    return compile_cuda(SOURCE)


def test_keep_going(program, warpsan):
    stopped = warpsan(program, "careless")
    assert (stopped.kinds, stopped.stdout) == (["out-of-bounds"], "cudaErrorIllegalAddress 0\n")
    run = warpsan("--keep-going", program, "careless")
    assert (run.status, run.kinds, run.stdout) == (FOUND, ["out-of-bounds"] * 2, "cudaSuccess 5\n")


def test_dropped_read_causes_no_further_finding(program, warpsan):
    run = warpsan("--keep-going", program, "freed")
    assert (run.kinds, run.stdout) == (["use-after-free"], "cudaSuccess 0\n")


@pytest.mark.parametrize(
    ("kernel", "kinds"),
    [("samples", {"trap"}), ("copies", {"trap"}), ("overruns", {"trap", "out-of-bounds"})],
)
def test_failure_stops_the_other_workers(warpsan, kernel, kinds):
    options = ["--keep-going"] if kernel == "overruns" else []
    run = warpsan("--jobs=2", *options, compile_cuda(PROGRAMS / "long_runs.cu"), kernel)
    assert (set(run.kinds), run.stdout) == (kinds, "cudaErrorLaunchFailure\n")


@pytest.mark.parametrize(
    ("way", "kinds"),
    [
        ("works_until_cancelled", []),
        ("works_when_told", []),
        ("scans_flags", []),
        ("never_told", ["deadlock"]),
    ],
)
def test_flag_of_the_host(warpsan, way, kinds):
    run = warpsan(compile_cuda(PROGRAMS / "long_runs.cu"), way)
    assert run.kinds == kinds, run.stderr
    assert run.stdout == ("cudaErrorLaunchTimeout\n" if kinds else "cudaSuccess\n")


@pytest.mark.parametrize("way", ["polls_past_the_cache", "polls_between_fences"])
def test_plain_poll_of_the_host_is_no_deadlock(warpsan, way):
    run = warpsan(compile_cuda(PROGRAMS / "long_runs.cu"), way)
    assert (run.kinds, run.stdout) == ([], "cudaSuccess\n"), run.stderr


def test_earlier_read_of_the_host_does_not_put_a_deadlock_off(warpsan):
    run = warpsan(compile_cuda(PROGRAMS / "long_runs.cu"), "polls_the_device")
    assert run.kinds == ["deadlock"], run.stderr
    assert "the launch can never end" in run.words


def test_timeout_says_where_the_threads_are(program, warpsan):
    run = warpsan("--timeout=1", program, "endless")
    assert (run.kinds, run.stdout) == (["deadlock"], "cudaErrorLaunchTimeout 0\n")
    [finding] = run.findings
    assert finding["message"] == "`endless` is still running after 1 second"
    assert marked_lines(SOURCE, "// <- spins") <= lines_named(finding, SOURCE.name)
    assert [site.get("note") for site in finding["sites"][:2]] == [
        "32 threads are running here",
        "32 threads are waiting at this barrier",
    ]
    warpsan("--timeout=100", program, "clean").assert_clean()


def test_timeout_ends_a_kernel_that_launches_itself_for_ever(warpsan):
    ptx = ROOT / "tests" / "fuzz" / "inputs" / "kernel" / "device_runtime.ptx"
    run = warpsan("launch", "--timeout=1", "--checks=memory", ptx, "u64[1]=0")
    assert run.findings[-1]["message"] == "`parent` is still running after 1 second"


def test_progress_shows_only_on_a_terminal_and_is_erased(program, warpsan):
    text = on_terminal("--timeout=3", program, "endless", NO_COLOR="1")
    assert re.search(r"warpsan: running for \d s, block 1 of 1, in `endless`\r", text)
    assert "\r\x1b[Kerror[deadlock]" in text
    assert "running for" not in on_terminal(program, "clean")
    assert "running for" not in warpsan("--timeout=3", program, "endless").stderr
