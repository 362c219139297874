"""Runs warpsan and the program under the command in WARPSAN_EMULATOR; see scripts/portability."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from cases import assert_passes, case_named, cases_in
from harness import (
    BUILD,
    FOUND,
    PROGRAMS,
    ROOT,
    WARPSAN,
    compile_cuda,
    normalize,
    nvcc,
    run_command,
)

EMULATOR = os.environ["WARPSAN_EMULATOR"].split()
SYSROOT = os.environ.get("WARPSAN_SYSROOT")  # for Arm

# With large pages, QEMU 7 refuses system calls on the rest of the dynamic linker's last page, which
# is where that allocates first. Much static TLS makes it move on.
LARGE_PAGES = ["-p", "65536", "-E", "GLIBC_TUNABLES=glibc.rtld.optional_static_tls=100000"]

# One for each part that is particular to a processor, or to its vectors.
SAMPLES = [
    "api_host_talks_to_kernel",
    "api_host_threads",
    "api_pitched_texture",
    "core_half_bfloat16",
    "core_heap_printf",
    "core_integer_bits",
    "core_libdevice_math",
    "core_rounding_modes",
    "core_struct_by_value",
    "devptr_host_reads_result",
    "oob_index_overflow_32bit",
    "stream_managed_read_before_sync",
    "stream_pinned_buffer_refilled",
    "sync_spin_lock",
    "tensor_wmma",
    "uninit_shared_tail",
]


def flags():
    if not SYSROOT:
        return []
    targets = [path.name for path in Path(nvcc()).resolve().parents[1].glob("targets/x86_64*")]
    return [
        "-ccbin=aarch64-linux-gnu-g++",
        f"-L{SYSROOT}/nvidia/cu13/lib",
        *(f"--target-directory={name}" for name in targets),
    ]


@pytest.fixture
def emulated(tmp_path):
    def run(program, *arguments, options=(), machine=()):
        report, emulator = tmp_path / "report.json", [*EMULATOR, *machine]
        command = [*emulator, WARPSAN, "--json", report, *options, *emulator, program, *arguments]
        done = run_command(command, tmp_path, None, report)
        # The emulator's own dynamic linker cannot use a loader for another processor.
        done.stderr = re.sub(r"ERROR: ld\.so: .* audit interface: .*\n", "", done.stderr)
        return done

    return run


@pytest.mark.parametrize("case", cases_in("founding"), ids=lambda case: case.name)
def test_founding_report(emulated, case):
    run = emulated(case.build(*flags()), options=["--jobs=1"])
    golden = ROOT / "tests" / "e2e" / "golden" / f"{case.name}.txt"
    assert normalize(run.stderr).split() == golden.read_text().split()  # addresses move line ends


@pytest.mark.parametrize("name", SAMPLES)
def test_case(emulated, name):
    case = case_named(name)
    (case.assert_explained if case.kinds else assert_passes)(emulated(case.build(*flags())))


@pytest.mark.skipif(not SYSROOT, reason="scripts/test compares this level natively")
def test_instructions_agree_with_the_gpu():
    """Arm has other NaNs and conversions than x86-64."""
    libraries = f"LD_LIBRARY_PATH={BUILD}/lib/warpsan/baseline"
    python = [*EMULATOR, "-E", libraries, f"{SYSROOT}/usr/bin/python3"]
    subprocess.run([*python, ROOT / "tests" / "hardware" / "differential.py"], check=True)


def test_shared_runtime(emulated):
    case = case_named("pointer_masked_by_compiler")
    for_arm = ["-cudart=none", f"-Xlinker={SYSROOT}/nvidia/cu13/lib/libcudart.so.13"]
    linking = for_arm if SYSROOT else ["-cudart=shared"]
    case.assert_explained(emulated(case.build(*flags(), *linking)))


def test_sixteen_host_threads(emulated):
    assert_passes(emulated(compile_cuda(PROGRAMS / "load.cu", *flags()), "threads", "8"))


@pytest.mark.skipif(not SYSROOT, reason="x86-64 has one size of page and of address")
@pytest.mark.parametrize(
    "machine", [LARGE_PAGES, ["-R", str(1 << 39)]], ids=["64 KiB pages", "39-bit addresses"]
)
def test_other_kernel(emulated, machine):
    program = compile_cuda(PROGRAMS / "cramped.cu", *flags())
    assert_passes(emulated(program, "fine", machine=machine))
    for use, kind in [
        ("far_overrun", "out-of-bounds"),
        ("host_reads_early", "stream-race"),
        ("host_reads_freed", "use-after-free"),
    ]:
        run = emulated(program, use, machine=machine)
        assert (run.status, run.kinds) == (FOUND, [kind]), run.stderr
