"""The fixtures of the end-to-end tests."""

import itertools

import pytest

pytest.register_assert_rewrite("guarded_reads", "harness", "partial_reads")

from harness import PROBE, ROOT, WARPSAN, normalize, run_command  # noqa: E402

GOLDEN = ROOT / "tests" / "e2e" / "golden"


def pytest_addoption(parser):
    parser.addoption("--update-golden", action="store_true", help="rewrite tests/e2e/golden")


@pytest.fixture
def warpsan(tmp_path):
    """warpsan(*ARGUMENTS, env=, cwd=) runs the command in the test's folder and gives a Run."""
    numbers = itertools.count()

    def run(*arguments, env=None, cwd=tmp_path):
        report = tmp_path / f".report-{next(numbers)}.json"
        words = [str(argument) for argument in arguments]
        at = 1 if words[:1] in (["report"], ["replay"], ["launch"]) else 0
        words[at:at] = ["--json", str(report)]
        return run_command([WARPSAN, *words], cwd, env, report)

    return run


@pytest.fixture
def probe(warpsan):
    """probe(*ACTIONS, options=[...]) runs programs/probe.c under warpsan."""

    def run(*actions, options=(), **keywords):
        return warpsan(*options, PROBE, *actions, **keywords)

    return run


@pytest.fixture
def golden(request):
    """golden(NAME, TEXT) compares a report with tests/e2e/golden/NAME.txt."""

    def compare(name, text):
        path = GOLDEN / f"{name}.txt"
        if request.config.getoption("--update-golden"):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(normalize(text))
        assert path.exists(), f"{path} is missing; scripts/test --update-golden writes it"
        assert normalize(text) == path.read_text()

    return compare
