"""Programs built by `clang++ -x cuda` run, and their findings name their lines.

A clang works with toolkits up to about its own age. For a newer one the build goes in steps,
without NVIDIA's device headers: the PTX and the launch code are still clang's.
"""

import shutil
import subprocess
from pathlib import Path

import pytest
from harness import PROGRAMS, nvcc

SOURCE = PROGRAMS / "by_clang.cu"
CLANG = ["clang++", "-x", "cuda", "--cuda-gpu-arch=sm_70", "-w", "-O1", "-g"]
RUNTIME = ["-lcudart_static", "-ldl", "-lrt", "-pthread"]


def run(*command):
    subprocess.run(command, check=True)


def build_at_once(program):
    """With the toolkit that clang finds by itself."""
    probe = subprocess.run(
        [*CLANG, "-v", "-c", "/dev/null", "-o", program], capture_output=True, text=True
    )
    if probe.returncode:
        pytest.skip("clang++ finds no CUDA toolkit that it can use")
    toolkit = probe.stderr.split("Found CUDA installation: ")[1].split(",")[0]
    run(*CLANG, SOURCE, "-o", program, f"-L{toolkit}/lib64", *RUNTIME)


def build_in_steps(program):
    tools = Path(nvcc()).resolve().parent
    ptx, fatbin, host = (program.with_suffix(suffix) for suffix in (".ptx", ".fatbin", ".o"))
    bare = [*CLANG, "-nocudainc", "-nocudalib", f"-I{tools.parent}/include", SOURCE]
    bare += ["-Xclang", "-target-sdk-version=11.0"]  # which decides how kernels are launched
    run(*bare, "--cuda-device-only", "-S", "-o", ptx)
    run(tools / "fatbinary", f"--create={fatbin}", f"--image3=kind=ptx,sm=70,file={ptx}")
    embed = ["-Xclang", "-fcuda-include-gpubinary", "-Xclang", fatbin]
    run(*bare, "--cuda-host-only", *embed, "-c", "-o", host)
    run(nvcc(), host, "-o", program)


@pytest.fixture(scope="module", params=[build_at_once, build_in_steps])
def program(request, tmp_path_factory):
    if not shutil.which("clang++"):
        pytest.skip("there is no clang++")
    path = tmp_path_factory.mktemp("clang") / SOURCE.stem
    request.param(path)
    return path


def test_a_right_program_gets_its_results(warpsan, program):
    warpsan(program).assert_clean()


@pytest.mark.parametrize(("fault", "kind"), [("race", "race"), ("overrun", "out-of-bounds")])
def test_a_fault_is_found_at_its_line(warpsan, program, fault, kind):
    result = warpsan("--checks=memory,race", program, fault)
    assert result.kinds == [kind]
    assert "values[threadIdx.x] = staged[" in result.stderr
