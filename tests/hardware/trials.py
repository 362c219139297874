#!/usr/bin/env python3
"""Compares whole kernels on the present CUDA device with what a real GPU made of them.

    warpsan tests/hardware/trials.py [SUITE...]      compare
    tests/hardware/trials.py --record [SUITE...]     on a Hopper GPU: write results/

The suite `trap` ends in an error, so it runs only when it is named, and last.
"""

import argparse
import hashlib
import sys
import zipfile
from pathlib import Path

import copies
import matrices
import threads
from differential import RESULTS, device
from trial import Trial, entry, run

SUITES = {
    "matrices": matrices.trials,
    "copies": copies.trials,
    "threads": threads.trials,
    "trap": threads.traps,
}


def digest(trial: Trial, results: bytes) -> str:
    """It covers the kernel too, so that a changed trial has to be recorded again."""
    return hashlib.sha256(entry(trial).encode() + results).hexdigest()[:8]


def recorded(suite: str) -> dict[str, str]:
    lines = (RESULTS / f"{suite}.txt").read_text().splitlines()
    pairs = (line.split(" ", 1) for line in lines if not line.startswith("#"))
    return {name: known for known, name in pairs}


def record(suite: str, results: dict[Trial, bytes], device_name: str) -> None:
    lines = [f"# Written by trials.py --record on {device_name}\n"]
    lines += [f"{digest(trial, data)} {trial.name}\n" for trial, data in results.items()]
    (RESULTS / f"{suite}.txt").write_text("".join(lines))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(SUITES))
    parser.add_argument("--record", action="store_true", help="take this device's results as right")
    parser.add_argument("--save", type=Path, metavar="FILE", help="add all results to an archive")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(unknown)}")

    failures = 0
    for suite in [s for s in SUITES if s in (options.suites or set(SUITES) - {"trap"})]:
        results = {trial: run(device(), trial) for trial in SUITES[suite]()}
        if options.record:
            record(suite, results, device().device_name())
        if options.save:
            with zipfile.ZipFile(options.save, "a", zipfile.ZIP_DEFLATED) as archive:
                for trial, data in results.items():
                    archive.writestr(trial.name, data)
        known = recorded(suite)
        wrong = [t.name for t, data in results.items() if digest(t, data) != known.get(t.name)]
        print(*(f"differs from the GPU: {name}\n" for name in wrong), sep="", end="")
        print(f"{suite}: {len(results) - len(wrong)} of {len(results)} trials are right")
        failures += len(wrong)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
