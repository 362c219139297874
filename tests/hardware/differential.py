#!/usr/bin/env python3
"""Compares the instructions of the present CUDA device with what a real GPU computed.

    warpsan tests/hardware/differential.py [SUITE...]     compare
    tests/hardware/differential.py --record [SUITE...]    on a Hopper GPU: write results/

results/ holds only a digest for each form. To see the operands for which a form differs, pass
`--save FILE` to a run that is right (on a GPU, or with an earlier build), then `--against FILE`.
"""

import argparse
import hashlib
import re
import subprocess
import sys
import tempfile
import zipfile
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import accuracy
import kernels
from driver import Driver
from kernels import Form
from operands import ROW_COUNT
from suites import SUITES, expand

RESULTS = Path(__file__).resolve().parent / "results"
FORMS_PER_MODULE = 64
MOST_ROWS_SHOWN = 4


@cache
def device() -> Driver:
    return Driver()


@cache
def uploaded(kind: str, position: int, is_alone: bool) -> int:
    return device().upload(kernels.packed_column(kind, position, is_alone))


def run_module(forms: list[Form]) -> list[bytes]:
    module = device().load(kernels.module(forms))
    output = device().allocate(max(form.result_size() for form in forms))
    cells = device().allocate(8 * ROW_COUNT)
    results = []
    for at, form in enumerate(forms):
        inputs = [uploaded(*key) for key in form.inputs()]
        device().launch(module, f"form{at}", ROW_COUNT, [output, cells, *inputs])
        results.append(device().download(output, form.result_size()))
    return results


def run(forms: list[Form], pool: ProcessPoolExecutor | None = None) -> dict[Form, bytes]:
    groups = [forms[at : at + FORMS_PER_MODULE] for at in range(0, len(forms), FORMS_PER_MODULE)]
    results = pool.map(run_module, groups) if pool else map(run_module, groups)
    return dict(zip(forms, (result for group in results for result in group), strict=True))


def judge(form: Form, results: bytes) -> tuple[str, list[str]]:
    """The digest of what must match bit for bit, and complaints about the rest."""
    complaints: list[str] = []
    if accuracy.is_approximate(form):
        results, complaints = accuracy.judge(form, results)
    return hashlib.sha256(results).hexdigest()[:8], complaints


def existing_forms(suite: str) -> list[Form]:
    """The forms of a suite that ptxas accepts. It names the line of each error."""
    texts = dict.fromkeys(text for pattern in SUITES[suite].patterns for text in expand(pattern))
    forms = [Form(text, SUITES[suite].needs_whole_warps) for text in texts]
    with tempfile.NamedTemporaryFile("w", suffix=".ptx") as file:
        # The last kernel is wrong, which spares ptxas from generating code.
        file.write(kernels.module([*forms, Form("add.b32")]))
        file.flush()
        command = ["ptxas", "-arch=sm_90a", "-o", "/dev/null", file.name]
        errors = subprocess.run(command, capture_output=True, text=True, check=False).stderr
    first_line = kernels.HEADER.count("\n") + 1
    wrong = {int(line) - first_line for line in re.findall(r"line (\d+); error", errors)}
    if len(forms) not in wrong:
        sys.exit(f"ptxas gave up on the suite {suite}: {errors[-400:]}")
    return [form for at, form in enumerate(forms) if at not in wrong]


def recorded(suite: str) -> dict[Form, str]:
    lines = (RESULTS / f"{suite}.txt").read_text().splitlines()
    pairs = (line.split(" ", 1) for line in lines if not line.startswith("#"))
    return {Form(text, SUITES[suite].needs_whole_warps): digest for digest, text in pairs}


def device_name() -> str:
    return device().device_name()


def record(suite: str, pool: ProcessPoolExecutor) -> dict[Form, bytes]:
    results = run(existing_forms(suite), pool)
    lines = [f"# Written by differential.py --record on {pool.submit(device_name).result()}\n"]
    lines += [f"{judge(form, data)[0]} {form.text}\n" for form, data in results.items()]
    (RESULTS / f"{suite}.txt").write_text("".join(lines))
    return results


def differences(form: Form, results: bytes, right: bytes) -> list[str]:
    def show(values: tuple[int, ...]) -> str:
        return ", ".join(f"{value:#x}" for value in values)

    return [
        f"{show(inputs)} gives {show(got)}, not {show(wanted)}"
        for (inputs, got), (_, wanted) in zip(form.rows(results), form.rows(right), strict=True)
        if got != wanted
    ]


def report(results: dict[Form, bytes], digests: dict[Form, str], against: Path | None) -> int:
    """Prints the forms that are wrong, and counts them."""
    archive = zipfile.ZipFile(against) if against else None
    failures = 0
    for form, data in results.items():
        digest, complaints = judge(form, data)
        if digest != digests[form]:
            rows = differences(form, data, archive.read(form.text)) if archive else []
            complaints += rows or ["the results differ from the GPU's"]
        if complaints:
            failures += 1
            print(form.statements, *complaints[:MOST_ROWS_SHOWN], sep="\n    ")
            if len(complaints) > MOST_ROWS_SHOWN:
                print(f"    and {len(complaints) - MOST_ROWS_SHOWN} more")
    return failures


def save(results: dict[Form, bytes], path: Path) -> None:
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        for form, data in results.items():
            archive.writestr(form.text, data)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(SUITES))
    parser.add_argument("--record", action="store_true", help="take this device's results as right")
    parser.add_argument("--save", type=Path, metavar="FILE", help="add all results to an archive")
    parser.add_argument("--against", type=Path, metavar="FILE", help="explain with such an archive")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(unknown)}")

    # Recording is slow only because the driver compiles thousands of kernels.
    pool = ProcessPoolExecutor() if options.record else None
    failures = 0
    for suite in options.suites or SUITES:
        results = record(suite, pool) if pool else run(list(recorded(suite)))
        if options.save:
            save(results, options.save)
        wrong = report(results, recorded(suite), options.against)
        print(f"{suite}: {len(results) - wrong} of {len(results)} forms are right")
        failures += wrong
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
