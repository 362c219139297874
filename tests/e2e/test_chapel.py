"""A program of our own that uses CUDA as Chapel does. No Chapel compiler takes part."""

import pytest
from harness import BUILD, PROGRAMS, compile_cuda

SOURCE = PROGRAMS / "chapel_style.cu"


@pytest.fixture
def chapel(warpsan):
    driver = min((BUILD / "lib" / "warpsan").glob("*/libcuda.so"))
    program = compile_cuda(SOURCE, "-cudart", "shared", f"-L{driver.parent}", "-lcuda")
    fatbin = compile_cuda(SOURCE, "-fatbin", lineinfo=False)
    return lambda *fault: warpsan("--jobs=1", program, fatbin, *fault)


def test_correct_loop(chapel):
    run = chapel()
    run.assert_clean()
    assert run.report["launches"]["checked"] == 1


def test_domain_left_on_the_host(chapel):
    run = chapel("domain")
    assert run.kinds == ["host-pointer"]
    assert run.findings[0]["kernel"] == "the loop at grid_line_sum.chpl:12"
    chain = next(note for note in run.findings[0]["notes"] if "chain of pointers" in note)
    assert "argument 3" in chain
    assert "pinned host allocation" in chain
    assert chain.endswith("the host's stack")
    assert "chpl -g" in run.stderr
    assert "nvcc" not in run.stderr


def test_help_is_in_chapel(chapel):
    run = chapel("race")
    assert set(run.kinds) == {"race"}
    assert run.findings[0]["kernel"] == "the loop at grid_line_sum.chpl:20"
    assert "gpuAtomicAdd" in run.findings[0]["help"]
