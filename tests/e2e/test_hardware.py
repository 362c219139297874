"""The CPU engine computes what a Hopper GPU does: see tests/hardware/README.md."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BUILD, ROOT, SECONDS

HARDWARE = ROOT / "tests" / "hardware"
sys.path.append(str(HARDWARE))

import trials  # noqa: E402
from differential import recorded  # noqa: E402
from opcodes import UNSUPPORTED, compared  # noqa: E402
from suites import SUITES, expand  # noqa: E402
from table import ROWS  # noqa: E402


@pytest.fixture(params=["baseline", "avx2"])
def compare(request):
    """Runs one of the scripts at one processor level: the launcher would always pick the best."""
    level = request.param
    libraries = BUILD / "lib" / "warpsan" / level
    if not libraries.is_dir():
        pytest.skip(f"this build has no level {level}")
    if level != "baseline" and level not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip(f"this processor has no {level}")
    environment = {**os.environ, "LD_LIBRARY_PATH": str(libraries)}

    def run_script(name, *suites):
        command = [sys.executable, HARDWARE / name, *suites]
        run = subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=SECONDS
        )
        assert run.returncode == 0, run.stdout + run.stderr
        return run

    return run_script


def test_every_form_agrees_with_the_gpu(compare):
    run = compare("differential.py")
    assert run.stdout.count("forms are right") == len(SUITES)
    assert run.stderr == ""


def test_every_trial_agrees_with_the_gpu(compare):
    run = compare("trials.py", *trials.SUITES)
    assert run.stdout.count("trials are right") == len(trials.SUITES)
    (finding,) = run.stderr.splitlines()
    assert "trap" in finding


def test_every_instruction_is_compared_or_listed_as_unsupported():
    assert set(ROWS) - set(compared()) == set(UNSUPPORTED)


def test_the_tables_of_the_manual_are_current():
    subprocess.run([sys.executable, ROOT / "scripts" / "support", "--check"], check=True)


@pytest.mark.parametrize("suite", SUITES)
def test_the_recording_is_of_todays_patterns(suite):
    texts = {form.text for form in recorded(suite)}
    expansions = {pattern: set(expand(pattern)) for pattern in SUITES[suite].patterns}
    assert [pattern for pattern, forms in expansions.items() if not forms & texts] == []
    assert texts - set().union(*expansions.values()) == set()
