"""Every check applies to textures, surfaces, the memory of graphs and launches from kernels."""

import pytest
from harness import PROGRAMS, compile_cuda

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
        (LAUNCHES, "child overruns", "out-of-bounds", "4-byte read"),
        (LAUNCHES, "copy overruns", "out-of-bounds", "a kernel's cudaMemcpyAsync reads"),
        (LAUNCHES, "empty block", "api-error", "(1,1,0) threads"),
    ],
    ids=lambda value: getattr(value, "stem", value),
)
def test_a_mistake_is_found(warpsan, source, mistake, kind, words):
    run = warpsan(build(source), mistake)
    assert [finding["kind"] for finding in run.findings] == [kind], run.stderr
    assert words in run.findings[0]["message"]
    assert "wrong result" not in run.stderr
