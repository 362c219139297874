"""Every check applies to textures, surfaces, the memory of graphs and launches from kernels."""

from pathlib import Path

import pytest
from harness import PROGRAMS, compile_cuda, compile_text, nvcc

TEXTURES = PROGRAMS / "textures.cu"
GRAPHS = PROGRAMS / "graph_features.cu"
LAUNCHES = PROGRAMS / "device_launches.cu"


def build(source):
    return compile_cuda(source, *(["-rdc=true", "-lcudadevrt"] if source == LAUNCHES else []))


@pytest.mark.parametrize("source", [TEXTURES, GRAPHS, LAUNCHES], ids=lambda path: path.stem)
def test_right_use_is_clean(warpsan, source):
    run = warpsan("--leaks", build(source))
    run.assert_clean()
    assert "wrong result" not in run.stderr


@pytest.mark.parametrize(
    ("source", "mistake", "kind", "words"),
    [
        (TEXTURES, "outside", "out-of-bounds", "4-byte write outside a surface"),
        (TEXTURES, "x in elements", "misaligned", "misaligned x"),
        (TEXTURES, "one texel", "race", "write of global memory"),
        (TEXTURES, "destroyed", "use-after-free", "texture object that has been destroyed"),
        (TEXTURES, "freed", "use-after-free", "128-byte"),
        (TEXTURES, "surface", "wild-pointer", "no texture object"),
        (TEXTURES, "unwritten", "uninitialized", "never written"),
        (TEXTURES, "too long", "out-of-bounds", "4-byte read"),
        (TEXTURES, "in place", "race", "read"),
        (GRAPHS, "kernel", "use-after-free", "4-byte write"),
        (GRAPHS, "fill", "use-after-free", "cudaMemsetAsync writes"),
        (GRAPHS, "free", "invalid-free", "already freed"),
        (GRAPHS, "other device", "api-error", "no access to the memory's pool"),
        (LAUNCHES, "child overruns", "out-of-bounds", "4-byte read"),
        (LAUNCHES, "copy overruns", "out-of-bounds", "a kernel's cudaMemcpyAsync reads"),
        (LAUNCHES, "empty block", "api-error", "(1,1,0) threads"),
    ],
    ids=lambda value: getattr(value, "stem", value),
)
def test_a_mistake_is_found(warpsan, source, mistake, kind, words):
    run = warpsan("--devices", "2", build(source), mistake)
    assert [finding["kind"] for finding in run.findings] == [kind], run.stderr
    assert words in run.findings[0]["message"]
    assert "wrong result" not in run.stderr


LINKS_NVRTC = """
#include <cuda.h>
#include <nvrtc.h>
#include <vector>
int main() {
  nvrtcProgram program;
  nvrtcCreateProgram(&program, "extern \\"C\\" __global__ void k() {}", "k.cu", 0, 0, 0);
  const char *option = "--gpu-architecture=sm_90";
  size_t size;
  if (nvrtcCompileProgram(program, 1, &option) || nvrtcGetCUBINSize(program, &size)) return 1;
  std::vector<char> cubin(size);
  nvrtcGetCUBIN(program, cubin.data());
  cudaLibrary_t library;
  cudaKernel_t kernel;
  cudaLibraryLoadData(&library, cubin.data(), 0, 0, 0, 0, 0, 0);
  cudaLibraryGetKernel(&kernel, library, "k");
  return cudaLaunchKernel((const void *)kernel, 1, 1, nullptr) || cudaDeviceSynchronize();
}
"""


def test_a_program_that_is_linked_with_nvrtc_runs_its_cubin(warpsan):
    libraries = Path(nvcc()).resolve().parents[1] / "lib64"
    if not (libraries / "libnvrtc.so").exists():
        pytest.skip("this toolkit has no NVRTC")
    program = compile_text("links.cu", LINKS_NVRTC, "-lnvrtc", f"-Xlinker=-rpath={libraries}")
    warpsan("--require-checked", program).assert_clean()
