"""Measures warpsan's CPU engine beside PoCL and Oclgrind, and prints the tables as Markdown."""

import argparse
import functools
import os
import re
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from chart import draw_chart

WORKLOADS = ["saxpy", "stencil", "matmul", "reduce", "scan", "histogram", "spmv", "nbody"]
PROGRAMS = {"sort": 1_000_000, "scan": 4_000_000, "collatz": 300_000}
MIB = 1 << 20

# What the medium workloads allocate on the device; see workloads.c.
DEVICE_BYTES = {
    "saxpy": 2 * 4 * 4_500_000,
    "stencil": 2 * 4 * 685**2,
    "matmul": 3 * 4 * 192**2,
    "reduce": 4 * 1_200_000,
    "scan": 2 * 4 * 450_000,
    "histogram": 7_500_000,
    "spmv": 4 * 300_000 * (3 + 2 * 11),
    "nbody": 2 * 16 * 2048,
}


@dataclass
class Sample:
    kernel_seconds: float
    wall_seconds: float
    peak_bytes: int
    stderr: str


def sample(command: Sequence[str | Path]) -> Sample:
    # A child's peak memory starts from its parent's, so a small program has to be the parent.
    words: list[str | Path] = ["time", "--format=peak_kibibytes=%M", *command]
    start = time.perf_counter()
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    wall = time.perf_counter() - start
    seconds = re.search(r"kernel_seconds=(\S+) ok", done.stdout)
    peak = re.search(r"peak_kibibytes=(\d+)", done.stderr)
    if done.returncode or not seconds or not peak:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return Sample(float(seconds[1]), wall, int(peak[1]) * 1024, done.stderr)


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"| {' | '.join(heads)} |\n| ---{' | ---:' * (len(heads) - 1)} |")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
    print()


@dataclass
class Bench:
    warpsan: Path
    folder: Path
    runs: int
    chart: Path | None

    def checked(self, program: str, *arguments: object, options: Sequence[str] = ()) -> list[str]:
        words = [self.warpsan, "--require-checked", *options, self.folder / program, *arguments]
        return [str(word) for word in words]

    def best(self, *commands: Sequence[str]) -> list[float]:
        """The least kernel time of each command. They take turns, so that noise hits all alike."""
        rounds = [[sample(each).kernel_seconds for each in commands] for _ in range(self.runs)]
        return [min(times) for times in zip(*rounds, strict=True)]

    def peers(self) -> None:
        opencl = str(self.folder / "bench-opencl")
        slower, faster, rows = {}, {}, []
        for name in WORKLOADS:
            ours, pocl, small = self.best(
                self.checked("bench-cuda", name, "medium"),
                [opencl, name, "medium"],
                self.checked("bench-cuda", name, "small"),
            )
            oclgrind = sample(
                ["oclgrind", "--data-races", "--uninitialized", opencl, name, "small"]
            )
            slower[name], faster[name] = ours / pocl, oclgrind.kernel_seconds / small
            rows.append([name, f"{ours * 1e3:.1f}", f"{pocl * 1e3:.1f}"])
        for ratios in (slower, faster):
            ratios["geometric mean"] = statistics.geometric_mean(ratios.values())
        rows.append(["geometric mean", "", ""])
        table(
            ["workload", "warpsan, ms", "PoCL, ms", "times PoCL's time", "times Oclgrind's speed"],
            ([*row, f"{slower[row[0]]:.1f}", f"{faster[row[0]]:,.0f}"] for row in rows),
        )
        if self.chart:
            self.chart.write_text(draw_chart(slower, faster))

    def all_programs(self) -> dict[str, tuple[str, str, object]]:
        named = {"sort": "Thrust sort", "scan": "CUB scan", "collatz": "divergent Collatz"}
        return {
            **{name: ("bench-cuda", name, "medium") for name in WORKLOADS},
            **{named[name]: ("programs", name, size) for name, size in PROGRAMS.items()},
        }

    def throughput(self) -> None:
        def row(name: str, words: tuple[str, str, object]) -> list[str]:
            counted = sample(self.checked(*words, options=["--jobs=1", "--count-instructions"]))
            count = sum(map(int, re.findall(r"ran (\d+) thread-instructions", counted.stderr)))
            [seconds] = self.best(self.checked(*words))
            return [name, f"{count / 1e6:,.0f}", f"{count / seconds / 1e6:,.0f}"]

        heads = ["program", "million thread-instructions", "million a second"]
        table(heads, (row(*program) for program in self.all_programs().items()))

    def workers(self) -> None:
        counts = [1 << power for power in range(len(os.sched_getaffinity(0)).bit_length())]
        gains = {}
        for name, words in self.all_programs().items():
            times = self.best(*(self.checked(*words, options=[f"--jobs={n}"]) for n in counts))
            gains[name] = [times[0] / each for each in times[1:]]
        columns = zip(*gains.values(), strict=True)
        gains["geometric mean"] = [statistics.geometric_mean(column) for column in columns]
        table(
            ["program", *(f"{count} workers" for count in counts[1:])],
            ([name, *(f"{gain:.2f}" for gain in row)] for name, row in gains.items()),
        )

    def growth(self) -> None:
        def row(name: str, size: int) -> list[str]:
            once, tenfold = self.best(
                *(self.checked("programs", name, n) for n in (size, 10 * size))
            )
            return [name, f"{size:,}", f"{tenfold / once:.1f}"]

        sizes = {"saxpy": 4_000_000, "sort": 200_000, "scan": 1_000_000, "collatz": 100_000}
        table(
            ["program", "elements", "time for ten times as many"], (row(*s) for s in sizes.items())
        )

    def memory(self) -> None:
        def row(name: str, device_bytes: int, *words: object) -> list[str]:
            program, *arguments = map(str, words)
            peaks = [
                min(
                    sample(self.checked(program, *arguments, options=o)).peak_bytes
                    for _ in range(3)
                )
                for o in ([], ["--checks=memory"])
            ]
            extra = max(peaks[0] - peaks[1], 0)
            return [
                name,
                f"{device_bytes / MIB:.1f}",
                f"{extra / MIB:.1f}",
                f"{extra / device_bytes:.2f}",
            ]

        scattered = 4_000_000
        rows = [
            row(name, size, "bench-cuda", name, "medium") for name, size in DEVICE_BYTES.items()
        ]
        rows.append(row("scattered writes", 2 * 4 * scattered, "programs", "scatter", scattered))
        table(["program", "device memory, MiB", "checker state, MiB", "bytes a device byte"], rows)

    def large_module(self) -> float:
        """The least time for launching one of 20,000 kernels."""
        path = self.folder / "large.ptx"
        body = ".reg .b32 %r<3>;\n" + "\tadd.s32 \t%r1, %r1, %r2;\n" * 100
        kernels = "".join(f".visible .entry k{at}()\n{{\n{body}}}\n" for at in range(20_000))
        path.write_text(f".version 8.0\n.target sm_90\n.address_size 64\n{kernels}")
        command = [str(self.warpsan), "launch", "--require-checked", "--kernel=k0", str(path)]
        once = functools.partial(subprocess.run, command, capture_output=True, check=True)
        return min(timeit.repeat(once, number=1, repeat=self.runs))

    def fixed_costs(self) -> None:
        def least(name: str, size: int, field: Callable[[Sample], float]) -> float:
            return min(
                field(sample(self.checked("programs", name, size))) for _ in range(self.runs)
            )

        def wall(each: Sample) -> float:
            return each.wall_seconds * 1e3

        def peak(each: Sample) -> float:
            return each.peak_bytes / MIB

        rows = [
            ["a whole run with one small launch", f"{least('launches', 1, wall):.0f} ms"],
            ["the same from a module of 50 MB", f"{self.large_module() * 1e3:.0f} ms"],
            ["a whole run with 10,000 empty launches", f"{least('launches', 10_000, wall):.0f} ms"],
            ["peak memory, 1 MiB touched of 2 MiB", f"{least('sparse', 0, peak):.0f} MiB"],
            ["peak memory, 1 MiB touched of 8 GiB", f"{least('sparse', 8, peak):.0f} MiB"],
        ]
        table(["fixed cost", "measured"], rows)


def main() -> None:
    parts = ["peers", "throughput", "workers", "growth", "memory", "fixed_costs"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--warpsan", type=Path, required=True)
    parser.add_argument("--programs", type=Path, required=True, help="the folder that make filled")
    parser.add_argument("--runs", type=int, default=5, help="each time is the best of so many")
    parser.add_argument("--chart", type=Path, help="where to save the peers' figures as SVG")
    parser.add_argument("--only", action="append", choices=parts, help="may be repeated")
    options = parser.parse_args()
    bench = Bench(options.warpsan, options.programs, options.runs, options.chart)
    for part in options.only or parts:
        getattr(bench, part)()


if __name__ == "__main__":
    main()
