"""Builds CUDA programs, runs them under warpsan, and reads what comes back."""

import contextlib
import fcntl
import functools
import hashlib
import json
import os
import pty
import re
import shutil
import struct
import subprocess
import termios
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CASES = ROOT / "tests" / "cases"
PROGRAMS = ROOT / "tests" / "e2e" / "programs"
BUILD = Path(os.environ.get("WARPSAN_BUILD", ROOT / "build")).resolve()
CACHE = Path(os.environ.get("WARPSAN_NVCC_CACHE", BUILD / "nvcc-cache")).resolve()
WARPSAN = BUILD / "bin" / "warpsan"
PROBE = BUILD / "tests" / "probe"

FOUND = 66
CANNOT_CHECK = 125
SECONDS = 180  # only ends a hang; no test measures speed


@functools.cache
def nvcc() -> str:
    return shutil.which("nvcc") or str(BUILD / "cuda" / "bin" / "nvcc")


@functools.cache
def nvcc_version() -> str:
    return subprocess.run([nvcc(), "--version"], capture_output=True, text=True, check=True).stdout


def _with_headers(source: Path, found: dict[str, bytes]) -> dict[str, bytes]:
    """The contents of a file and of all that it includes between double quotes."""
    if source.is_file() and str(source) not in found:
        found[str(source)] = source.read_bytes()
        for name in re.findall(rb'#\s*include\s*"([^"]+)"', found[str(source)]):
            for folder in (source.parent, CASES):
                _with_headers((folder / os.fsdecode(name)).resolve(), found)
    return found


def compile_cuda(source: Path, *flags: str | Path, lineinfo: bool = True) -> Path:
    """The program built from `source`, from the cache if nothing that goes into it has changed.

    It is built for sm_90 with line information unless the flags choose otherwise. A flag that is a
    Path is a further input. Processes that want the same program wait for one build.
    """
    arguments = ["-w", "-std=c++17", "-I", str(CASES), str(source), *map(str, flags)]
    if lineinfo:
        arguments += ["-g"] if "-G" in arguments else ["-g", "-lineinfo"]
    if not any(argument.startswith(("-arch", "-gencode")) for argument in arguments):
        arguments.append("-arch=sm_90")
    inputs: dict[str, bytes] = {}
    for path in (source, *(flag for flag in flags if isinstance(flag, Path))):
        _with_headers(path, inputs)
    key = hashlib.sha256(repr((nvcc_version(), arguments, inputs)).encode()).hexdigest()

    folder = CACHE / key[:20]
    folder.mkdir(parents=True, exist_ok=True)
    program = folder / source.stem
    with (folder / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not program.exists():
            partial = folder / ".partial"
            command = [nvcc(), *arguments, "-o", partial]
            built = subprocess.run(command, capture_output=True, text=True, check=False)
            assert built.returncode == 0, f"nvcc failed on {source}:\n{built.stdout}{built.stderr}"
            partial.rename(program)
    return program


def compile_with_driver(source: Path) -> Path:
    """As compile_cuda, for a program that also calls the driver by name."""
    folder = next((BUILD / "lib" / "warpsan").glob("*/libcuda.so")).parent
    return compile_cuda(source, f"-L{folder}", "-lcuda")


def compile_text(name: str, text: str, *flags: str | Path, lineinfo: bool = True) -> Path:
    """As compile_cuda, for a source file of that name and content."""
    source = CACHE / "sources" / hashlib.sha256(text.encode()).hexdigest()[:20] / name
    if not source.exists():
        source.parent.mkdir(parents=True, exist_ok=True)
        partial = source.with_suffix(f".{os.getpid()}")
        partial.write_text(text)
        partial.rename(source)
    return compile_cuda(source, *flags, lineinfo=lineinfo)


@dataclass
class Run:
    status: int  # negative for a signal
    stdout: str
    stderr: str
    report: dict  # empty if none was written

    @property
    def findings(self) -> list[dict]:
        return self.report["findings"]

    @property
    def kinds(self) -> list[str]:
        return [finding["kind"] for finding in self.findings]

    @property
    def last_line(self) -> str:
        return self.stderr.splitlines()[-1]

    @property
    def words(self) -> str:
        """The text report as one line, whatever way it was wrapped."""
        return " ".join(self.stderr.split())

    def assert_clean(self) -> None:
        assert (self.status, self.kinds) == (0, []), self.stdout + self.stderr
        assert self.report["launches"]["unchecked"] == 0, self.stderr


def run_command(
    command: Sequence[str | Path],
    cwd: Path,
    env: Mapping[str, str] | None = None,
    report: Path | None = None,
) -> Run:
    """`env` adds to the environment, and `report` is where the command saves its JSON."""
    done = subprocess.run(
        command,
        cwd=cwd,
        env={**os.environ, "WARPSAN_CACHE": str(BUILD / "cache"), **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=SECONDS,
        check=False,
    )
    saved = report.read_text() if report and report.exists() else ""
    stdout, stderr = (data.decode(errors="surrogateescape") for data in (done.stdout, done.stderr))
    return Run(done.returncode, stdout, stderr, json.loads(saved) if saved else {})


def on_terminal(*arguments: str | Path, columns: int = 100, **variables: str) -> str:
    """What warpsan writes to a standard error that is a terminal."""
    terminal, device = pty.openpty()
    fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **variables}
    with subprocess.Popen([WARPSAN, *arguments], stderr=device, env=environment):
        os.close(device)
        text = b""
        with contextlib.suppress(OSError):
            while piece := os.read(terminal, 4096):
                text += piece
    os.close(terminal)
    return text.decode()


def lines_named(finding: dict, file_name: str) -> set[int]:
    """The lines of one source file that appear anywhere in a finding's stacks."""
    return {
        frame["line"]
        for site in finding["sites"]
        for frame in site["stack"]
        if frame["file"] and Path(frame["file"]).name == file_name
    }


def marked_lines(source: Path, mark: str = "// <- here") -> set[int]:
    lines = source.read_text().splitlines()
    return {number for number, line in enumerate(lines, 1) if line.endswith(mark)}


def lines_ending_in(source: Path, name: str) -> set[int]:
    """The statements whose comment lists `name`; there is at least one."""
    found = {
        number
        for number, line in enumerate(source.read_text().splitlines(), 1)
        if not line.lstrip().startswith("//") and name in line.partition(" // ")[2].split()
    }
    assert found, name
    return found


def normalize(text: str) -> str:
    """A text report without what differs between runs and machines."""
    text = re.sub(r"(?<![\w/])/?(?:[\w.+@-]+/)+(?=[\w.+-]+:\d)", "", text)
    text = re.sub(r"\b0x[0-9a-f]{6,}\b", "0xADDRESS", text)
    text = re.sub(r"(%[a-z]+)\d+", r"\1N", text)
    return re.sub(r"\bprocess \d+", "process N", text)
