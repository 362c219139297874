"""What needs no client: the start-up hook, Python's stacks and the pytest plugin."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import FOUND, lines_named, marked_lines

DRIVER = Path(__file__).parent / "programs" / "with_ctypes.py"

# Further interpreters to try, as a list of paths like PATH.
PYTHONS = [sys.executable, *filter(None, os.environ.get("WARPSAN_PYTHONS", "").split(":"))]


@pytest.mark.parametrize("python", PYTHONS)
def test_host_stacks_are_pythons(warpsan, tmp_path, python):
    script = Path(shutil.copy(DRIVER, tmp_path / "mein Kern é核.py"))
    run = warpsan(python, "-I", script)
    (finding,) = run.findings
    allocated, launched = (site["stack"] for site in finding["sites"][1:])
    assert [frame["line"] for frame in allocated] == [*marked_lines(script, "# <- allocated")]
    assert [frame["function"] for frame in launched] == ["fill", "<module>"]
    assert marked_lines(script, "# <- launched") < lines_named(finding, script.name)


def test_hook_leaves_the_interpreter_as_it_was(warpsan, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("mark = 'the own one'")
    show = "import sys, sitecustomize as s; print(s.mark, sys.path, sorted(sys.modules))"
    path = {"PYTHONPATH": f":{tmp_path}"}
    plain = warpsan("env", f"PYTHONPATH=:{tmp_path}", sys.executable, "-c", show)
    assert plain.stdout.startswith("the own one")
    assert warpsan(sys.executable, "-c", show, env=path).stdout == plain.stdout


def test_caches_are_private_without_the_hook(warpsan, tmp_path):
    show = "import os; print(os.environ['CUPY_CACHE_DIR'])"
    caches = {"CUPY_CACHE_DIR": "mine", "WARPSAN_CACHE": str(tmp_path / "own")}
    run = warpsan(sys.executable, "-I", "-c", show, env=caches)
    assert Path(run.stdout.strip()).parent == tmp_path / "own"


def test_error_in_the_users_sitecustomize_is_shown(warpsan, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import no_such_module")
    run = warpsan(sys.executable, "-c", "pass", env={"PYTHONPATH": str(tmp_path)})
    assert "no_such_module" in run.stderr


def test_unknown_version_of_a_client_still_imports(warpsan, tmp_path):
    (tmp_path / "cupy.py").write_text("answer = 42")
    run = warpsan(sys.executable, "-c", "import cupy; print(cupy.answer)")
    assert run.stdout == "42\n"
    assert "this version of cupy is not known" in run.stderr


SUITE = """
import subprocess, sys
import pytest
import with_ctypes
from with_ctypes import fill

def test_before():
    fill(8)

def test_overrun():
    fill(9)

def test_between():
    fill(8)

def test_same_overrun_again():
    fill(9)

def test_overrun_and_own_failure():
    fill(9)
    assert "one" == "other"

def test_child_process():
    subprocess.run([sys.executable, with_ctypes.__file__])

@pytest.mark.xfail(strict=True)
def test_known():
    fill(9)

def test_after():
    fill(8)
"""


@pytest.fixture
def suite(warpsan, tmp_path):
    """Runs SUITE, and gives the run and the names of the tests that failed."""
    shutil.copy(DRIVER, tmp_path)
    (tmp_path / "test_kernels.py").write_text(SUITE)

    def run(*arguments, options=()):
        done = warpsan(*options, sys.executable, "-m", "pytest", "-rf", *arguments)
        return done, set(re.findall(r"^FAILED \S+::test_(\w+)", done.stdout, re.MULTILINE))

    return run


@pytest.mark.parametrize("arguments", [[], ["-n2"]], ids=["alone", "xdist"])
def test_plugin_fails_the_tests_with_findings(suite, arguments):
    run, failed = suite(*arguments)
    assert run.status == FOUND
    assert failed == {"overrun", "same_overrun_again", "overrun_and_own_failure", "child_process"}
    assert "4 failed, 3 passed, 1 xfailed" in run.stdout
    assert len(re.findall(r"^error\[out-of-bounds\]", run.stdout, re.MULTILINE)) == 4
    assert "'one' == 'other'" in run.stdout


def test_suppressed_finding_fails_no_test(suite, tmp_path):
    (tmp_path / "known").write_text("out-of-bounds kernel=fill\n")
    run, failed = suite("-k", "not own and not known", options=["--suppressions", "known"])
    assert (run.status, failed) == (0, set()), run.stdout + run.stderr


def test_plugin_can_be_turned_off(suite):
    run, failed = suite("-p", "no:warpsan", "test_kernels.py::test_overrun")
    assert (run.status, failed) == (FOUND, set()), run.stdout


def test_pytest_that_is_killed_leaves_no_journal(warpsan, tmp_path):
    (tmp_path / "test_killed.py").write_text(
        "import os, pathlib\n"
        "def test():\n"
        "    pathlib.Path('told').write_text(os.path.dirname(os.environ['WARPSAN_JOURNAL']))\n"
        "    os.kill(os.getpid(), 9)\n"
    )
    warpsan(sys.executable, "-m", "pytest")
    journal = Path((tmp_path / "told").read_text())
    assert journal.parents[1].is_dir()
    assert not journal.parent.exists()
