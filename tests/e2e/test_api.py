"""The driver and runtime APIs, and the ways in which a program gets to ours."""

import shutil
import subprocess
import sys

import pytest
from harness import (
    CANNOT_CHECK,
    FOUND,
    PROGRAMS,
    compile_cuda,
    compile_text,
    marked_lines,
)

RUNTIME = PROGRAMS / "runtime_api.cu"
DRIVER = PROGRAMS / "driver_api.cu"

ONE_LAUNCH = """
__global__ void store(int* out) { *out = 7; }
extern "C" int run() {
  int *out, got = 0;
  cudaMalloc(&out, sizeof got);
  store<<<1, 1>>>(out);
  cudaMemcpy(&got, out, sizeof got, cudaMemcpyDeviceToHost);
  return got;
}
int main() { return run() != 7; }
"""


def assert_marked_lines_are_the_findings(run, source):
    found = [
        next(f["line"] for f in finding["sites"][0]["stack"] if f["file"].endswith(source.name))
        for finding in run.findings
    ]
    assert sorted(found) == sorted(marked_lines(source)), run.stderr
    assert "wrong result" not in run.stderr


@pytest.mark.parametrize("flags", [(), ("-cudart", "shared")], ids=["static", "shared"])
def test_each_runtime_mistake_gives_its_error_and_one_finding(warpsan, flags):
    run = warpsan(compile_cuda(RUNTIME, *flags), "mistakes")
    assert_marked_lines_are_the_findings(run, RUNTIME)


def test_driver(warpsan):
    run = warpsan("--leaks", compile_cuda(DRIVER, "-cudart", "shared"))
    assert_marked_lines_are_the_findings(run, DRIVER)
    assert run.stdout == "done\n"


@pytest.mark.parametrize(
    "group",
    [
        "queries",
        "variables_and_reset",
        "boxes",
        "graph_updates",
        "graph_memory",
        "forked_child",
        "fork_beside_a_busy_thread",
        "host_memory_beside_a_full_device",
        "disabled_node_in_a_captured_launch",
        "freed_by_destructor",
    ],
)
def test_correct_use(warpsan, group):
    warpsan("--leaks", compile_cuda(RUNTIME), group).assert_clean()


def test_kernel_that_waits_for_the_host_does_not_hold_up_the_exit(warpsan):
    run = warpsan(compile_cuda(RUNTIME), "kernel_outlives_main")
    assert (run.status, run.kinds, run.report["launches"]["unchecked"]) == (0, [], 1)


@pytest.mark.parametrize("group", ["two_devices", "heap_of_each_context"])
def test_two_devices(warpsan, group):
    warpsan("--devices", "2", compile_cuda(RUNTIME), group).assert_clean()


def test_limit_on_file_sizes_ends_no_process(warpsan):
    run = warpsan(compile_cuda(RUNTIME), "pinned_beyond_the_file_size_limit")
    assert (run.status, run.stdout) == (CANNOT_CHECK, "alive\n")
    assert "ulimit -f" in run.stderr


@pytest.mark.parametrize(
    ("group", "kind", "output"),
    [
        ("sticky_error", "trap", "recovered\n"),
        ("reset_in_host_function", "api-error", "cudaErrorNotPermitted\n"),
        ("output_before_a_fault", "trap", "first\nsecond\n"),
        ("fault_at_exit", "trap", ""),
        ("deadlock_at_exit", "deadlock", ""),
        ("own_fault_handler", "device-pointer-on-host", "recovered\n"),
    ],
)
def test_one_fault_is_one_finding(warpsan, group, kind, output):
    run = warpsan(compile_cuda(RUNTIME), group)
    assert (run.status, run.kinds, run.stdout) == (FOUND, [kind], output), run.stderr


def test_unsupported_call_is_named(warpsan):
    run = warpsan(compile_cuda(RUNTIME), "unsupported_call")
    assert run.status == CANNOT_CHECK
    assert "cudaIpcGetMemHandle" in run.stderr
    assert "wrong result" not in run.stderr


def test_build_without_ptx_names_the_settings(warpsan):
    only_machine_code = "-gencode=arch=compute_90,code=sm_90"
    run = warpsan(compile_text("one.cu", ONE_LAUNCH, only_machine_code, lineinfo=False))
    assert (run.status, run.report["launches"]["unchecked"]) == (CANNOT_CHECK, 1)
    assert "code=compute_90" in run.stderr
    assert "CMAKE_CUDA_ARCHITECTURES" in run.stderr


def test_stripped_static_runtime_names_the_way_round(warpsan, tmp_path):
    program = shutil.copy(compile_text("one.cu", ONE_LAUNCH), tmp_path)
    subprocess.run(["strip", program], check=True)
    run = warpsan(program)
    assert (run.status, run.kinds) == (CANNOT_CHECK, []), run.stderr
    assert run.stderr.count("-cudart shared") == 1


def test_static_runtime_in_a_library_that_is_opened_later(warpsan):
    library = compile_text("one.cu", ONE_LAUNCH, "-shared", "-Xcompiler", "-fPIC")
    script = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).run())"
    run = warpsan(sys.executable, "-c", script, library)
    run.assert_clean()
    assert run.stdout == "7\n"


def test_every_soname_reaches_one_device(warpsan):
    script = """
from ctypes import CDLL, byref, c_int, c_size_t, c_void_p
pointer, version, size = c_void_p(), c_int(), c_size_t()
for name in ("libcudart.so.11.0", "/absent/libcudart.so.12", "libcudart.so"):
    CDLL(name).cudaRuntimeGetVersion(byref(version))
    CDLL(name).cudaMalloc(byref(pointer), version.value // 1000)
    CDLL("libcuda.so").cuMemGetAddressRange_v2(None, byref(size), pointer)
    print(size.value)
"""
    run = warpsan(sys.executable, "-c", script)
    run.assert_clean()
    assert run.stdout.split() == ["11", "12", "13"]
