"""The CPU engine computes what a Hopper GPU does: see tests/hardware/README.md."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BUILD, ROOT, SECONDS

HARDWARE = ROOT / "tests" / "hardware"
COMPARE = [sys.executable, str(HARDWARE / "differential.py")]
sys.path.append(str(HARDWARE))

from differential import recorded  # noqa: E402
from suites import SUITES, expand  # noqa: E402
from table import ROWS, opcode_of  # noqa: E402


@pytest.mark.parametrize("level", ["baseline", "avx2"])
def test_every_form_agrees_with_the_gpu(level):
    libraries = BUILD / "lib" / "warpsan" / level
    if not libraries.is_dir():
        pytest.skip(f"this build has no level {level}")
    if level != "baseline" and level not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip(f"this processor has no {level}")
    # The launcher would always pick the best level.
    environment = {**os.environ, "LD_LIBRARY_PATH": str(libraries)}
    run = subprocess.run(COMPARE, env=environment, capture_output=True, text=True, timeout=SECONDS)
    assert run.returncode == 0, run.stdout + run.stderr
    assert run.stdout.count("forms are right") == len(SUITES)
    assert run.stderr == ""


def test_every_computing_instruction_has_a_form():
    tested = {
        opcode_of(statement.split()[0])
        for suite in SUITES
        for form in recorded(suite)
        for statement in form.statements.split("; ")
        if "=" in statement
    }
    assert {name for name, row in ROWS.items() if row.family == "PTX_COMPUTES"} - tested == set()


@pytest.mark.parametrize("suite", SUITES)
def test_the_recording_is_of_todays_patterns(suite):
    texts = {form.text for form in recorded(suite)}
    expansions = {pattern: set(expand(pattern)) for pattern in SUITES[suite].patterns}
    assert [pattern for pattern, forms in expansions.items() if not forms & texts] == []
    assert texts - set().union(*expansions.values()) == set()
