"""What warpsan does for CUDA.jl, with PTX of our own writing in its style and without Julia."""

import shlex
import sys
from pathlib import Path

import pytest
from harness import PROGRAMS, WARPSAN, nvcc, run_command

ARRAY = "13CuDeviceArrayI5Int64Li1ELi1EE"


@pytest.fixture
def launch(warpsan):
    """launch(KERNEL, "BLOCKS THREADS SHARED_BYTES ARGUMENT...") does as CUDA.jl does."""

    def run(kernel, arguments):
        ptxas = Path(nvcc()).resolve().with_name("ptxas")
        source = PROGRAMS / "julia" / "style.ptx"
        assemble = [
            ptxas,
            "--generate-line-info",
            "--gpu-name",
            "sm_90",
            "--output-file",
            "k.cubin",
        ]
        start = [sys.executable, PROGRAMS / "launch_cubin.py", "k.cubin", kernel]
        commands = [shlex.join(map(str, words)) for words in ([*assemble, source], start)]
        return warpsan("sh", "-c", f"{' && '.join(commands)} {arguments}")

    return run


def own_lines(finding):
    """Of each site in the kernel, the line that the text report shows."""
    stacks = [site["stack"] for site in finding["sites"] if not site.get("host")]
    frames = [next(frame for frame in stack if not frame.get("library")) for stack in stacks]
    assert {frame["file"] for frame in frames} == {"/home/me/script.jl"}
    return [frame["line"] for frame in frames]


def test_a_kernel_that_does_not_throw(launch):
    run = launch(f"_Z7number_{ARRAY}", "1 3 0 state array=3")
    run.assert_clean()
    assert run.stdout == "0 7 7 7\n"


def test_an_exception_is_one_finding_and_the_launch_goes_on(launch):
    run = launch(f"_Z7number_{ARRAY}", "1 64 0 state array=3")
    assert run.kinds == ["trap"], run.stderr
    (finding,) = run.findings
    assert finding["message"] == "the kernel threw BoundsError: Outside"
    assert (finding["kernel"], finding["count"], own_lines(finding)) == ("number!", 61, [5])
    assert "--> /home/me/script.jl:5 in number!" in run.stderr
    assert run.stdout == "1 7 7 7\n"


def test_only_the_users_race_counts(launch):
    kernel = f"_Z8gpu_draw16CompilerMetadataI10StaticSizeI5_32__EE{ARRAY}"
    (finding,) = launch(kernel, "1 32 0 state array=1").findings
    assert (finding["kind"], finding["kernel"], own_lines(finding)) == ("race", "draw", [11, 11])
    assert "@synchronize" in finding["help"]


def test_a_shared_array_from_the_host(launch):
    kernel = f"_Z9fill_tile{ARRAY}3ValILi4EES_IS0_Li1ELi3EE"
    (finding,) = launch(kernel, "1 1 0 state array=1 host_array=4").findings
    assert (finding["kind"], own_lines(finding)) == ("host-pointer", [15])
    assert finding["notes"][0].startswith("the pointer is argument 3 at offset 0")
    assert "CuStaticSharedArray" in finding["help"]


def test_two_dynamic_shared_arrays(launch):
    (finding,) = launch(f"_Z10difference{ARRAY}", "1 1 16 state array=1").findings
    assert (finding["kind"], own_lines(finding)) == ("shared-alias", [22, 20, 21])
    assert finding["sites"][0]["stack"][3]["function"] == "subtract!"
    assert "CuDynamicSharedArray(T, dims, 8)" in finding["help"]


def test_two_arrays_whose_accesses_the_compiler_has_merged(launch):
    (finding,) = launch(f"_Z7declare{ARRAY}", "1 1 64 state array=4").findings
    assert (finding["kind"], own_lines(finding)) == ("shared-alias", [31, 30])
    assert "CuDynamicSharedArray(T, dims, 32)" in finding["help"]


@pytest.mark.parametrize(
    "arguments",
    ["32 state array=4", "64 state array=8", "1024 state array=4"],
    ids=["one buffer reused", "side by side", "reused in a larger buffer"],
)
def test_arrays_that_may_be_meant_so(launch, arguments):
    launch(f"_Z7declare{ARRAY}", f"1 1 {arguments}").assert_clean()


@pytest.fixture
def environment(tmp_path):
    """environment(NAME=VALUE...) gives the variables that a program sees, with a new home."""

    def run(**variables):
        unset = ["env", "-u", "JULIA_DEPOT_PATH", "-u", "JULIA_LOAD_PATH"]
        given = {"HOME": tmp_path, "WARPSAN_CACHE": tmp_path / "cache", **variables}
        command = [*unset, *(f"{name}={value}" for name, value in given.items()), WARPSAN, "env"]
        lines = run_command(command, tmp_path).stdout.splitlines()
        return dict(line.split("=", 1) for line in lines if line.startswith("JULIA_"))

    return run


def test_precompiled_code_stays_out_of_the_users_depot(environment, tmp_path):
    depot = tmp_path / ".julia"
    for folder in ("compiled", "config", "packages", "scratchspaces"):
        (depot / folder).mkdir(parents=True)
    seen = environment()
    private, *others = seen["JULIA_DEPOT_PATH"].split(":")
    assert others == [str(depot), ""]
    links = {path.name: path.resolve() for path in Path(private).iterdir() if path.is_dir()}
    assert links == {"config": depot / "config", "packages": depot / "packages"}
    assert len(list(depot.rglob("*"))) == 4
    assert seen["JULIA_CUDA_USE_COMPAT"] == "false"
    assert environment(**seen) == seen  # warpsan under warpsan


def test_the_users_own_paths_are_kept(environment):
    seen = environment(JULIA_DEPOT_PATH="/one:/two", JULIA_LOAD_PATH="@:/mine")
    assert seen["JULIA_DEPOT_PATH"].split(":")[1:] == ["/one", "/two"]
    assert seen["JULIA_LOAD_PATH"].split(":")[:2] == ["@", "/mine"]


@pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="CUDA.jl can ask the real driver")
def test_without_a_driver_a_toolkit_is_preferred(environment):
    default, project = environment(JULIA_DEPOT_PATH="/one")["JULIA_LOAD_PATH"].split(":")
    assert default == ""
    assert "[preferences.CUDA_Runtime_jll]\nversion = " in Path(project).read_text()


def test_without_a_depot_none_is_made(environment):
    assert "JULIA_DEPOT_PATH" not in environment()
