"""Numba, CuPy, Triton, PyCUDA and cuda.core, as they come from PyPI."""

import os
import re
from pathlib import Path

import pytest
from harness import BUILD, CANNOT_CHECK, FOUND, ROOT, lines_named, marked_lines
from installed import PYTHON, needs_clients

pytestmark = needs_clients

PROGRAMS = Path(__file__).parent / "programs"
CLIENTS = ["numba", "cupy", "triton", "pycuda", "cuda_core"]


@pytest.fixture
def client(warpsan):
    """client(NAME, *FUNCTIONS) runs those functions of programs/with_NAME.py."""

    def run(name, *functions, options=(), env=None):
        return warpsan(*options, PYTHON, PROGRAMS / f"with_{name}.py", *functions, env=env)

    return run


def marked(name, mark):
    return marked_lines(PROGRAMS / f"with_{name}.py", f" <- {mark}")


def innermost_lines(finding, name, *roles):
    """For each site in one of those roles, its first line in the program."""
    stacks = [site["stack"] for site in finding["sites"] if site["role"] in roles]
    program = str(PROGRAMS / f"with_{name}.py")
    return {next(f["line"] for f in stack if f["file"] == program) for stack in stacks}


def assert_placed(finding, name, mark):
    assert innermost_lines(finding, name, "read", "write") == marked(name, mark)
    assert innermost_lines(finding, name, "launched") == marked(name, f"{mark} launched")
    if finding["kind"] == "out-of-bounds":
        assert innermost_lines(finding, name, "allocated") == marked(name, f"{mark} allocated")
    assert f"<- {mark}" in "".join(finding["sites"][0]["excerpt"]["lines"])


@pytest.mark.parametrize(
    ("name", "functions"),
    [
        ("numba", ["hard_to_give_lines"]),
        ("cupy", ["library", "half_atomics", "pools", "graph_with_temporary"]),
        ("triton", ["small_block", "matrix_product"]),
        ("pycuda", ["lockstep_sum", "pools"]),
        ("cuda_core", ["linked"]),
    ],
    ids=CLIENTS,
)
def test_correct_kernels_are_clean_and_leave_no_cache(client, tmp_path, name, functions):
    home = tmp_path / "home"
    home.mkdir()
    caches = ["XDG_CACHE_HOME", "CUPY_CACHE_DIR", "TRITON_CACHE_DIR", "NUMBA_CACHE_DIR", "HOME"]
    run = client(name, "correct", *functions, env=dict.fromkeys(caches, str(home)))
    run.assert_clean()
    assert run.report["launches"]["checked"] > len(functions)
    assert not list(home.iterdir())


def test_triton_matrix_product_with_mma(client):
    client("triton", "matrix_product", options=["--arch=sm_80"]).assert_clean()


@pytest.mark.parametrize(
    ("name", "kernel", "argument", "barrier", "advice"),
    [
        ("numba", "shift", 2, "cuda.syncthreads()", "if i < a.size"),
        ("cupy", "shift", 2, "__syncthreads()", "dtype"),
        ("triton", "copy", 4, "tl.debug_barrier()", "mask=offsets < n"),
        ("pycuda", "shift", 2, "__syncthreads()", "check the index"),
        ("cuda_core", "shift", 1, "__syncthreads()", "check the index"),
    ],
    ids=CLIENTS,
)
def test_race_and_overrun(client, name, kernel, argument, barrier, advice):
    run = client(name, "race", "overrun")
    assert (run.status, run.kinds) == (FOUND, ["race", "out-of-bounds"]), run.stderr
    race, overrun = run.findings
    assert_placed(race, name, "race")
    assert barrier in " ".join([race["help"], *race["notes"]])
    assert_placed(overrun, name, "overrun")
    assert overrun["kernel"] == kernel
    assert f"the pointer is argument {argument}:" in overrun["notes"][0]
    assert advice in overrun["help"]
    assert "compile with" not in run.stderr


@pytest.fixture
def torch_python():
    python = os.environ.get("WARPSAN_TORCH_PYTHON")
    if not python:
        pytest.skip("needs WARPSAN_TORCH_PYTHON, an interpreter with the CUDA build of torch")
    return python


def test_triton_on_pytorchs_tensors(warpsan, torch_python):
    run = warpsan(torch_python, PROGRAMS / "with_torch.py", "correct", "overrun")
    assert run.kinds == ["out-of-bounds"], run.stderr
    assert_placed(run.findings[0], "torch", "overrun")


def test_pytorch_may_move_unwritten_elements_but_not_use_them(warpsan, torch_python):
    run = warpsan(torch_python, PROGRAMS / "with_torch.py", "partly_written", "unwritten")
    assert run.kinds == ["uninitialized"] * 2, run.stderr
    named = set().union(*(lines_named(finding, "with_torch.py") for finding in run.findings))
    assert marked("torch", "unwritten") <= named
    assert "Traceback" not in run.stderr


def test_pytorchs_own_operators_count_as_unchecked(warpsan, torch_python):
    program = "import torch; x = torch.ones(4).cuda(); x.cpu(); (x + x)[0].item()"
    run = warpsan("--require-checked", torch_python, "-c", program)
    assert (run.status, run.report["unchecked_kernels"]) == (CANNOT_CHECK, ["aten::add"])
    assert run.report["launches"] == {"checked": 0, "unchecked": 1}
    assert any("--engine gpu" in notice for notice in run.report["notices"])


STRAYS = {
    "past the row": "read at index 4 of axis 1 of `table`, whose size is 4",
    "before the row": "write at index -5 of axis 1 of `table`, whose size is 4",
    "past the slice": "read at index 2 of axis 0 of an array, whose size is 2",
    "unsigned": "read outside axis 1 of `table`",
    "local": "read at index 2 of axis 1 of `own`, whose size is 2",
    "past the allocation": "4-byte read just past the end of a 64-byte allocation",
}


def test_numba_indices_within_their_axes_change_nothing(client):
    client("numba_indices", "edges", "rounding").assert_clean()


def test_numba_indices_outside_their_axes(client):
    run = client("numba_indices", "strays", options=["--keep-going"])
    assert run.kinds == ["out-of-bounds"] * len(STRAYS), run.stderr
    for finding, (mark, message) in zip(run.findings, STRAYS.items(), strict=True):
        assert finding["message"] == message
        lines = innermost_lines(finding, "numba_indices", "read", "write")
        assert lines == marked("numba_indices", mark)

    run = client("numba_indices", "strays", env={"NUMBA_BOUNDSCHECK": "0"})
    assert [finding["message"] for finding in run.findings] == [STRAYS["past the allocation"]]


def test_numba_indices_on_the_gpu_engine(client):
    stand_in = {
        "WARPSAN_LEVEL": "../../tests/gpu",
        "WARPSAN_DRIVER": str(BUILD / "tests" / "gpu" / "libpretended_gpu.so"),
        "NUMBA_BOUNDSCHECK": "1",
    }
    run = client("numba_indices", "edges", "rounding", "strays", env=stand_in)
    assert [finding["message"] for finding in run.findings] == [STRAYS["past the row"]], run.stderr


@pytest.mark.parametrize("name", ["cupy", "pycuda"])
def test_pool_of_the_script_hides_nothing(client, name):
    run = client(name, "pool_faults", options=["--keep-going"])
    assert run.kinds == ["out-of-bounds", "use-after-free", "use-after-free"], run.stderr
    assert run.findings[0]["subject"]["size"] == 400


def test_cupys_arrays_are_freed_at_exit(warpsan):
    run = warpsan("--leaks", PYTHON, "-c", "import cupy, sys; sys.last = cupy.ones(10)")
    run.assert_clean()
    assert "Exception" not in run.stderr


def test_races_in_cupys_own_kernels_need_strict(client):
    run = client("cupy", "own_races", "namesake_race")
    assert run.kinds == ["race"], run.stderr
    assert innermost_lines(run.findings[0], "cupy", "read", "write") == marked("cupy", "race")

    run = client("cupy", "own_races", options=["--strict"])
    assert set(run.kinds) == {"race"}, run.stderr
    kernels = " ".join(finding["kernel"] for finding in run.findings)
    assert all(name in kernels for name in ["nonzero", "argpartition", "label_connect"]), kernels


def test_finding_in_cupys_own_kernel_quotes_the_caller(client, tmp_path):
    run = client("cupy", "overrun_in_library")
    assert run.kinds == ["out-of-bounds"], run.stderr
    assert re.search(r"CuPy's own.*\n.*\n.* \| +cp.negative\(wide\)", run.stderr), run.stderr

    known = tmp_path / "known.supp"
    known.write_text("out-of-bounds function=cupy_negative* source=*-cupy.cu")
    run = client("cupy", "overrun_in_library", options=["--suppressions", known])
    assert (run.kinds, len(run.report["suppressed"])) == ([], 1), run.stderr


def test_triton_checks_each_configuration_once(client):
    run = client("triton", "tuned_overrun", options=["--keep-going"])
    assert run.kinds == ["out-of-bounds"], run.stderr
    assert "Traceback" not in run.stderr
    assert run.report["launches"] == {"checked": 3, "unchecked": 0}
    assert run.findings[0]["message"].startswith("16-byte read")
    assert "element 128 of 128, if elements have 2 bytes" in run.findings[0]["notes"][1]


def test_elementwise_kernel_is_placed_in_its_string(client):
    run = client("cupy", "elementwise_overrun")
    assert run.kinds == ["out-of-bounds"], run.stderr
    assert_placed(run.findings[0], "cupy", "elementwise_overrun")


def test_source_in_no_file_is_still_quoted(warpsan):
    program = (PROGRAMS / "with_cupy.py").read_text()
    run = warpsan(PYTHON, "-c", program, "overrun")
    assert re.search(r"\d \|   out\[index\] = source\[index \+ distance\];", run.stderr), run.stderr


def test_closed_library_gets_one_message(client):
    run = client("cupy", "closed_library")
    if "DynamicLibNotFoundError" in run.stderr:
        pytest.skip("cuBLAS is not installed")
    assert (run.status, run.kinds) == (CANNOT_CHECK, []), run.stderr
    (message,) = run.report["unsupported"]
    assert "libcublas" in message
    assert "--engine gpu" in message


FOUNDING = {
    "two_shared_arrays": ("shared-alias", "give `original` the byte offset 32"),
    "mean_across_blocks": ("race", "second launch"),
    "host_made_shared_array": ("host-pointer", "exists only inside a running block"),
    "shared_kept_between_launches": ("uninitialized", "keep lasting state in global memory"),
    "masked_pointer": ("wild-pointer", "that value is argument 3"),
    "record_with_host_metadata": ("host-pointer", "the chain of pointers: argument 2"),
}

# One process for all, as importing a client takes longer than an example does.
RUN_EACH = """
import runpy, sys
for path in sys.argv[1:]:
    if path.endswith(".py"):
        runpy.run_path(path)
"""


@pytest.mark.parametrize("name", ["numba", "cupy"])
def test_founding_bugs(warpsan, name):
    examples = sorted((ROOT / "examples" / name).glob("*.py"))
    run = warpsan("--keep-going", PYTHON, "-c", RUN_EACH, *examples)
    for path in examples:
        findings = [each for each in run.findings if lines_named(each, path.name)]
        assert {each["kind"] for each in findings} == {FOUNDING[path.stem][0]}, run.stderr
        finding = findings[0]
        assert marked_lines(path, " <- here") <= lines_named(finding, path.name), run.stderr
        assert FOUNDING[path.stem][1] in " ".join([finding["help"], *finding["notes"]])

    fixed = warpsan(PYTHON, "-c", RUN_EACH, "--fixed", *examples)
    fixed.assert_clean()
    assert fixed.stdout.split() == ["right"] * len(examples)
