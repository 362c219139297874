"""The real CUDA.jl, wherever `julia` has it and KernelAbstractions in its default environment."""

import shutil
import subprocess

import harness
import pytest
from harness import FOUND, PROGRAMS, ROOT, lines_named, marked_lines

EXAMPLES = ROOT / "examples" / "julia"
KINDS = {
    "two_shared_arrays": "shared-alias",
    "mean_across_blocks": "race",
    "host_made_shared_array": "host-pointer",
    "masked_pointer": "wild-pointer",
    "record_with_host_metadata": "host-pointer",
}


@pytest.fixture(scope="module", autouse=True)
def installed():
    query = 'exit(any(isnothing, Base.find_package.(["CUDA", "KernelAbstractions"])))'
    if not shutil.which("julia") or subprocess.run(["julia", "-e", query], check=False).returncode:
        pytest.skip("needs julia with CUDA.jl and KernelAbstractions.jl")


@pytest.fixture(autouse=True)
def time_to_precompile(monkeypatch):
    monkeypatch.setattr(harness, "SECONDS", 1800)


@pytest.mark.parametrize("name", KINDS)
def test_founding_bug(warpsan, name):
    source = EXAMPLES / f"{name}.jl"
    run = warpsan("julia", source)
    assert (run.status, run.kinds) == (FOUND, [KINDS[name]]), run.stderr
    assert marked_lines(source, "# <- here") <= lines_named(run.findings[0], source.name)
    assert f"--> {source}:" in run.stderr
    assert f"launched at {source}:" in run.stderr
    assert "loaded from a system path" not in run.stderr


def test_two_shared_arrays_that_the_compiler_has_merged(warpsan):
    source = PROGRAMS / "julia" / "merged_arrays.jl"
    run = warpsan("julia", source)
    assert run.kinds == ["shared-alias"], run.stderr
    assert marked_lines(source, "# <- here") <= lines_named(run.findings[0], source.name)


def test_fixed_forms(warpsan):
    each = "for path in ARGS[2:end]; Base.include(Module(), path); end"
    run = warpsan(
        "julia", "-e", each, "--", "--fixed", *(EXAMPLES / f"{name}.jl" for name in KINDS)
    )
    run.assert_clean()
    assert run.stdout.split() == ["right"] * len(KINDS)


def test_broadcast_sum_kernel_abstractions_random_numbers_and_signals(warpsan):
    run = warpsan("julia", "--threads=2", PROGRAMS / "julia" / "correct.jl")
    run.assert_clean()
    assert run.stdout.split() == ["right"] * 5


def test_exception(warpsan):
    source = PROGRAMS / "julia" / "throws.jl"
    run = warpsan("julia", source)
    assert run.kinds == ["trap"], run.stderr
    (finding,) = run.findings
    assert "BoundsError" in finding["message"]
    assert (finding["kernel"], finding["count"]) == ("number!", 3 * 64 - 100)
    marked = marked_lines(source, "# <- here") | marked_lines(source, "# launched")
    assert marked <= lines_named(finding, source.name)
    assert run.stdout.split()[-2:] == ["KernelException", "right"]
