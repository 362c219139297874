"""The founding bugs: their reports word for word, and the same bugs in other shapes."""

import pytest
from cases import cases_in
from harness import CANNOT_CHECK, FOUND, PROGRAMS, compile_cuda, lines_ending_in, lines_named

SHAPES = PROGRAMS / "founding_shapes.cu"
BUILDS = pytest.mark.parametrize("flags", [(), ("-G",)], ids=["optimized", "debug"])


@pytest.mark.parametrize("case", cases_in("founding"), ids=lambda case: case.name)
def test_report(warpsan, golden, case):
    golden(case.name, warpsan("--jobs=1", case.build()).stderr)


@BUILDS
@pytest.mark.parametrize(
    ("shape", "kind", "says"),
    [
        ("record-on-stack", "host-pointer", "argument 2"),
        ("record-freed", "use-after-free", "argument 2: the start of a 16-byte allocation"),
        ("shape-freed", "use-after-free", "argument 2 -> byte 8 of a 16-byte allocation"),
        ("garbage-field", "wild-pointer", "a 16-byte allocation -> 0x123456789abcdef"),
        ("many-threads", "shared-alias", "give `second_buffer` the byte offset 1024"),
        ("two-types", "shared-alias", "give `second_buffer` the byte offset 512"),
        ("offset-in-elements", "shared-alias", "the offset has to be in bytes"),
        ("views-in-elements", "shared-alias", "give the second array the byte offset 2048"),
        ("mean", "race", "does not order different blocks"),
        ("mean-printing", "race", "printing only changes the timing"),
        ("mean-waiting", "race", "second launch"),
        ("cut-in-a-call", "wild-pointer", "argument 2 at offset 16"),
        ("cut-after-a-load", "wild-pointer", "lost its upper 24 bits"),
        ("host-as-shared", "host-pointer", "exists only inside a running block"),
    ],
)
def test_other_shape(warpsan, flags, shape, kind, says):
    run = warpsan(compile_cuda(SHAPES, *flags), shape)
    assert (run.status, run.kinds) == (FOUND, [kind]), run.stderr
    assert lines_ending_in(SHAPES, shape) <= lines_named(run.findings[0], SHAPES.name), run.stderr
    assert says in run.words


@BUILDS
@pytest.mark.parametrize("shape", ["record-on-device", "arrays-apart", "views-apart"])
def test_corrected_shape(warpsan, flags, shape):
    warpsan(compile_cuda(SHAPES, *flags), shape).assert_clean()


def test_garbage_is_reported_alike_on_every_run(warpsan):
    program = compile_cuda(SHAPES)
    assert len({warpsan(program, "garbage-field").stderr for _ in range(5)}) == 1


def test_build_without_ptx_names_the_settings(warpsan):
    case = cases_in("founding")[0]
    run = warpsan(case.build("-gencode=arch=compute_90,code=sm_90", lineinfo=False))
    assert (run.status, run.kinds) == (CANNOT_CHECK, [])
    assert "code=compute_" in run.words
    assert "CMAKE_CUDA_ARCHITECTURES" in run.words
