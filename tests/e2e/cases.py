"""The programs of tests/cases, and what a run of each must give (see its README)."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from harness import CASES, FOUND, Run, compile_cuda, lines_named, marked_lines

# One bug may have a few consequences, but a flood of findings or places explains nothing.
MOST_FINDINGS = 6
MOST_SITES = 12

# What either engine finds in programs/padded_loads.cu, by its argument.
PADDED_LOADS = {
    "none": [],
    "too_short": ["out-of-bounds"],
    "byte_too_short": ["out-of-bounds"],
    "unwritten": ["uninitialized"],
    "race": ["race"],
}


@dataclass(frozen=True)
class Case:
    path: Path

    def _header(self, key: str) -> str:
        prefix = f"// {key}: "
        lines = self.path.read_text().splitlines()
        return next((line.removeprefix(prefix) for line in lines if line.startswith(prefix)), "")

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def kinds(self) -> set[str]:
        """Those that are accepted for its bug; none for a correct program."""
        return set(self._header("expect").split()) - {"or"}

    @property
    def options(self) -> list[str]:
        """For the buggy build, which may end before it has freed its memory."""
        return ["--leaks"] if "leak" in self.kinds else []

    def build(self, *flags: str, lineinfo: bool = True) -> Path:
        own_flags = shlex.split(self._header("flags"))
        return compile_cuda(self.path, *own_flags, *flags, lineinfo=lineinfo)

    def assert_explained(self, run: Run) -> None:
        assert run.status == FOUND, run.stderr
        assert len(run.findings) <= MOST_FINDINGS, run.stderr
        expected = [finding for finding in run.findings if finding["kind"] in self.kinds]
        assert expected, run.stderr
        assert all(finding["message"] and finding["help"] for finding in expected), run.stderr
        marked = marked_lines(self.path)
        assert any(
            len(finding["sites"]) <= MOST_SITES and marked <= lines_named(finding, self.path.name)
            for finding in expected
        ), f"no finding names lines {sorted(marked)}:\n{run.stderr}"


def assert_passes(run: Run) -> None:
    run.assert_clean()
    assert run.report["launches"]["checked"] > 0, run.stderr


def cases_in(*folders: str) -> list[Case]:
    return [Case(path) for folder in folders for path in sorted((CASES / folder).rglob("*.cu"))]


def case_named(name: str) -> Case:
    return Case(next(CASES.rglob(f"{name}.cu")))
