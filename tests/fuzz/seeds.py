"""seeds.py FOLDER: fills FOLDER/TARGET with inputs from which each fuzz target starts.

They are what warpsan itself saves while it runs the cases, and the kernels of the hardware tests.
"""

import hashlib
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path += [str(TESTS / "e2e"), str(TESTS / "hardware")]

import differential  # noqa: E402
import kernels  # noqa: E402
import textures  # noqa: E402
import trial  # noqa: E402
import trials  # noqa: E402
from cases import Case, cases_in  # noqa: E402
from harness import CASES, WARPSAN, nvcc, run_command  # noqa: E402

LARGEST_SEED = 32 << 10
TARGETS = {
    ".ptx": ["ptx", "kernel"],
    ".cubin": ["image"],
    ".fatbin": ["image"],
    ".capture": ["capture"],
    ".json": ["report"],
    ".supp": ["suppressions"],
}


def hardware_kernels() -> Iterator[str]:
    for suite in differential.SUITES:
        yield from (kernels.module([form]) for form in list(differential.recorded(suite))[::4])
    for make_trials in trials.SUITES.values():
        yield from (kernels.HEADER + trial.entry(one) for one in make_trials())
    for case in textures.cases():
        yield textures.KERNEL.replace("STATEMENTS", case.statements)


def save_run(case: Case, folder: Path) -> None:
    options = ["--dump-ptx", ".", "--capture", ".", "--json", f"{case.name}.json"]
    options += ["--write-suppressions", f"{case.name}.supp", *case.options]
    run_command([WARPSAN, *options, case.build()], folder)


def save_images(case: Case, folder: Path) -> None:
    for number, flags in enumerate(["-cubin -lineinfo", "-fatbin", "-fatbin --no-compress"]):
        image = folder / f"{case.name}-{number}.{flags.split()[0][1:]}"
        command = [nvcc(), "-w", "-arch=sm_90", "-I", CASES, *flags.split(), case.path]
        subprocess.run([*command, "-o", image], check=True)


def main(corpus: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for number, text in enumerate(dict.fromkeys(hardware_kernels())):
            (folder / f"{number}.ptx").write_text(f"// {number}\n" + text.replace(";", ";\n"))
        for case in cases_in("founding", "faults", "clean"):
            save_run(case, folder)
        for case in cases_in("founding")[:3]:
            save_images(case, folder)
        for path in folder.iterdir():
            seed = path.read_bytes()
            for target in TARGETS[path.suffix] if len(seed) <= LARGEST_SEED else []:
                (corpus / target).mkdir(parents=True, exist_ok=True)
                (corpus / target / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
