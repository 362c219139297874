"""The GPU engine. Under scripts/test-gpu it runs on the GPU. Otherwise the CPU engine stands in for
the driver and runs the rewritten PTX (see tests/gpu), and ptxas assembles it."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from cases import assert_passes, case_named, cases_in
from harness import (
    BUILD,
    CANNOT_CHECK,
    ROOT,
    compile_cuda,
    lines_named,
    marked_lines,
    normalize,
    nvcc,
)

PYTHON = os.environ.get("WARPSAN_TEST_GPU", "")  # the one that has the GPU's clients
ON_GPU = bool(PYTHON)
HERE = ROOT / "tests" / "gpu"
FEATURES = HERE / "features.cu"
PRETENDED_DRIVER = str(BUILD / "tests" / "gpu" / "libpretended_gpu.so")
MEMORY_KINDS = {
    *("out-of-bounds", "use-after-free", "misaligned", "host-pointer", "wild-pointer"),
    *("device-pointer-on-host", "invalid-free", "leak", "api-error", "trap"),
}
ALL = cases_in(".")
# Tensor maps and textures are among the gaps that docs/gpu.md states.
FOUND_HERE = [
    case
    for case in ALL
    if case.kinds & MEMORY_KINDS and not re.search("tensor_map|texture|surface", case.name)
]

needs_gpu = pytest.mark.skipif(not ON_GPU, reason="needs a GPU: run scripts/test-gpu")


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def assemble(ptx):
    target = re.search(r"^\.target (sm_\w+)", ptx.read_text(), re.MULTILINE)[1]
    flags = ["--compile-only"] if ptx.name.startswith("unit-") else []
    command = [Path(nvcc()).with_name("ptxas"), "-O0", f"-arch={target}", *flags, ptx]
    done = subprocess.run(command, cwd=ptx.parent, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


@pytest.fixture
def engine(warpsan, tmp_path):
    """engine(*ARGUMENTS) is warpsan with the GPU engine's memory checks."""

    def run(*arguments):
        if ON_GPU:
            return warpsan("--engine=gpu", "--checks=memory", *arguments)
        environment = {
            "WARPSAN_LEVEL": "../../tests/gpu",
            "WARPSAN_DRIVER": PRETENDED_DRIVER,
            "PRETENDED_GPU_PTX": str(tmp_path),
        }
        done = warpsan("--checks=memory", *arguments, env=environment)
        # The engine also loads the original, to learn its registers.
        rewritten = [ptx for ptx in tmp_path.glob("*.ptx") if "__warpsan" in ptx.read_text()]
        assert rewritten or not done.report["launches"]["checked"]
        for ptx in rewritten:
            assemble(ptx)
        return done

    return run


@each(FOUND_HERE)
def test_bug_is_explained(engine, case):
    case.assert_explained(engine(*case.options, case.build()))


@each([case for case in ALL if case.kinds])
def test_fix_passes(engine, case):
    assert_passes(engine("--leaks", case.build("-DFIXED")))


@each([case for case in ALL if not case.kinds])
def test_correct_program_passes(engine, case):
    assert_passes(engine("--leaks", case.build()))


@pytest.mark.skipif(ON_GPU, reason="NVIDIA's runtime makes other calls than the program")
@pytest.mark.parametrize(
    "name", ["host_made_shared_array", "pointer_masked_by_compiler", "record_wraps_host_metadata"]
)
def test_both_engines_give_the_same_words(engine, warpsan, name):
    def words(run):
        finding = run.findings[0]
        notes = [site.get("note") for site in finding["sites"]]
        return normalize(repr([finding["message"], finding["help"], finding["notes"], notes]))

    program = case_named(name).build()
    assert words(engine(program)) == words(warpsan("--jobs=1", program))


@pytest.mark.parametrize("feature", ["memories", "registers", "heap_reuse", "reset"])
def test_feature_keeps_working(engine, feature):
    assert_passes(engine("--leaks", compile_cuda(FEATURES), feature))


@pytest.mark.parametrize(
    ("fault", "kind", "mark", "error"),
    [
        ("managed_overrun", "out-of-bounds", "fill", "cudaErrorIllegalAddress"),
        ("pinned_overrun", "out-of-bounds", "fill", "cudaErrorIllegalAddress"),
        ("managed_freed", "use-after-free", "fill", "cudaErrorIllegalAddress"),
        ("null", "wild-pointer", "fill", "cudaErrorIllegalAddress"),
        ("heap_overrun", "out-of-bounds", "heap", "cudaErrorIllegalAddress"),
        ("heap_double_free", "invalid-free", "free", "cudaSuccess"),
        ("trap", "trap", "trap", "cudaErrorLaunchFailure"),
    ],
)
def test_fault_is_found(engine, fault, kind, mark, error):
    run = engine(compile_cuda(FEATURES), fault)
    assert (run.kinds, run.stdout.strip()) == ([kind], error), run.stderr
    assert marked_lines(FEATURES, f"// <- {mark}") <= lines_named(run.findings[0], FEATURES.name)


@needs_gpu
def test_memory_of_the_driver_is_no_finding(engine):
    assert_passes(engine("--leaks", compile_cuda(FEATURES), "driver_memories"))


@needs_gpu
def test_kernel_without_ptx_is_named(engine):
    program = compile_cuda(FEATURES, "-gencode=arch=compute_90,code=sm_90", lineinfo=False)
    run = engine(program, "memories")
    assert (run.status, run.report["launches"]) == (0, {"checked": 0, "unchecked": 4}), run.stderr
    assert "fill" in run.stderr
    assert "code=compute_90" in run.stderr


@needs_gpu
@pytest.mark.parametrize("client", ["cupy", "torch"])
def test_python_client(engine, client):
    if subprocess.run([PYTHON, "-c", f"import {client}"], check=False).returncode:
        pytest.skip(f"{PYTHON} has no {client}")
    script = HERE / f"{client}_script.py"
    run = engine(PYTHON, script)
    assert (run.status, run.kinds, run.stdout) == (0, [], "right\n"), run.stderr
    assert run.report["launches"]["checked"] >= 2, run.stderr

    run = engine(PYTHON, script, "overrun")
    assert run.kinds == ["out-of-bounds"], run.stderr
    assert "<- here" in run.stderr


def test_no_driver_is_one_clear_message(warpsan):
    run = warpsan("--engine=gpu", "true", env={"WARPSAN_DRIVER": "/nowhere/libcuda.so.1"})
    assert run.status == CANNOT_CHECK
    assert len(run.stderr.splitlines()) == 1
    assert "leave out --engine gpu" in run.stderr


def test_missing_checks_count_as_dropped(warpsan):
    run = warpsan("--engine=gpu", "true", env={"WARPSAN_DRIVER": PRETENDED_DRIVER})
    assert [dropped["check"] for dropped in run.report["dropped_checks"]] == [
        "race",
        "sync",
        "init",
    ]
    assert "3 checks dropped" in run.last_line


@pytest.mark.parametrize("mode", ["variables", "host", "freed", "before"])
def test_capture_replays_on_the_cpu(engine, warpsan, tmp_path, mode):
    program = compile_cuda(ROOT / "tests" / "e2e" / "programs" / "reproducers.cu")
    first = engine("--capture=saved", "--dump-ptx=dumped", program, mode)
    [path] = (tmp_path / "saved").iterdir()
    again = warpsan("replay", path)
    assert again.findings[0]["message"] == first.findings[0]["message"]
    # The stand-in for the driver dumps the rewritten form too.
    assert any("__warpsan" not in ptx.read_text() for ptx in (tmp_path / "dumped").iterdir())
