"""A real CUDA program loses no finding and leaves nothing behind, however it behaves or ends."""

import fcntl
import os
import signal
import time

import pytest
from harness import CANNOT_CHECK, FOUND, PROGRAMS, compile_cuda

WITH_FULL_DISK = ["sh", "-c", 'trap "" XFSZ; ulimit -f 0; exec "$@"', "sh"]


@pytest.fixture(scope="module")
def program():
    return compile_cuda(PROGRAMS / "endings.cu")


@pytest.mark.parametrize(
    ("ending", "how"),
    [
        ("_exit", {"exit_status": 0}),
        ("abort", {"signal": signal.SIGABRT}),
        ("crash", {"signal": signal.SIGSEGV}),
        ("exec", {"exit_status": 0}),
        ("terminate-launcher wait", {"signal": signal.SIGTERM}),
        ("interrupt-launcher wait", {"signal": signal.SIGINT}),
    ],
)
def test_ending_during_a_launch(warpsan, program, tmp_path, ending, how):
    (temporary := tmp_path / "temporary").mkdir()
    without_cache = {"WARPSAN_CACHE": "/dev/null/cache", "TMPDIR": str(temporary)}
    run = warpsan(program, "race", "start-endless", *ending.split(), env=without_cache)
    assert (run.status, run.kinds) == (FOUND, ["race"])
    assert run.report["launches"]["unchecked"] == 1
    assert how.items() <= run.report["runs"][0].items()
    assert not list(temporary.iterdir())


def test_unfinished_launch_is_no_clean_run(warpsan, program):
    run = warpsan("--require-checked", program, "start-endless", "_exit")
    assert (run.status, run.report["launches"]) == (CANNOT_CHECK, {"checked": 2, "unchecked": 1})
    assert "ended with 1 launch unfinished" in run.words


@pytest.mark.parametrize("step", ["close", "chdir", "exec", "recover", "fork", "exhaust"])
def test_findings_before_and_after(warpsan, program, tmp_path, step):
    run = warpsan("--capture", "saved", program, "race", step, "overrun")
    assert run.kinds == ["race", "out-of-bounds"], run.stderr
    assert run.report["runs"][0]["exit_status"] == 0
    assert run.report["launches"]["unchecked"] == 0
    assert len(list((tmp_path / "saved").iterdir())) == 2


@pytest.mark.parametrize("option", ["--capture", "--dump-ptx"])
def test_full_disk_is_an_error(warpsan, program, tmp_path, option):
    run = warpsan("--error-exitcode=0", option, "saved", *WITH_FULL_DISK, program, "race")
    assert (run.status, run.kinds) == (CANNOT_CHECK, ["race"])
    assert "File too large" in run.report["unsupported"][0]
    assert not list((tmp_path / "saved").iterdir())


@pytest.mark.parametrize("reason_to_keep", [None, "small", "measured today", "in use", "chosen"])
def test_large_cache_is_emptied(warpsan, tmp_path, reason_to_keep):
    cache, outside = tmp_path / "warpsan", tmp_path / "outside"
    for folder in (cache / "triton", outside):
        folder.mkdir(parents=True)
        (folder / "file").touch()
    (cache / "link").symlink_to(outside)
    os.truncate(cache / "triton" / "file", (3 if reason_to_keep == "small" else 5) << 30)
    (cache / "measured").touch()
    if reason_to_keep != "measured today":
        os.utime(cache / "measured", (time.time() - 2 * 24 * 3600,) * 2)
    lock = os.open(cache, os.O_RDONLY)
    if reason_to_keep == "in use":
        fcntl.flock(lock, fcntl.LOCK_SH)
    chosen = str(cache) if reason_to_keep == "chosen" else ""
    run = warpsan("true", env={"XDG_CACHE_HOME": str(tmp_path), "WARPSAN_CACHE": chosen})
    os.close(lock)
    assert run.status == 0
    assert (cache / "triton").exists() == bool(reason_to_keep)
    assert (cache / "ptx").is_dir()
    assert (outside / "file").exists()
