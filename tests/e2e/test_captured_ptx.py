"""How the PTX and source lines of an image are found: captured on the way, or in the image."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from harness import PROGRAMS, compile_text, nvcc

TOOLS = Path(nvcc()).resolve().parent
PTXAS = f"{TOOLS}/ptxas -arch=sm_90"
LAUNCH = shlex.join([sys.executable, str(PROGRAMS / "launch_cubin.py")])
OVERRUN = f"{LAUNCH} out.cubin overrun 1 1 0 pointer=4"

HEADER = ".version 8.0\n.target sm_90\n.address_size 64\n"
CALLER = """
.extern .func store(.param .u64 address);
.visible .entry overrun(.param .u64 values)
{
    .reg .b64 %rd<3>;
    .loc 1 10 0
    ld.param.u64 %rd1, [values];
    cvta.to.global.u64 %rd2, %rd1;
    st.global.u64 [%rd2], %rd1;
    .loc 1 11 7
    {
    .param .u64 address;
    st.param.u64 [address], %rd2;
    call.uni
    store,
    (
    address
    );
    }
    .loc 1 12 0
    ret;
}
.file 1 "/src/caller.cu"
"""
CALLEE = """
.visible .func store(.param .u64 address)
{
    .reg .b64 %rd<2>;
    .loc 1 20 0
    ld.param.u64 %rd1, [address];
    st.global.u64 [%rd1+8], %rd1; /* } */ // { a cubin keeps such comments
    .loc 1 21 0
    .loc 2 5 0, function_name $name, inlined_at 1 21 0
    st.global.u64 [%rd1+32], %rd1;
    .loc 1 22 0
    ret;
}
.file 1 "/src/callee.cu"
.file 2 "/other folder/inlined.h"
.section .debug_str
{
$name:
.b8 112,117,116,0
}
"""
LINK = (
    "{ptxas} -c caller.ptx -o caller.cubin && {ptxas} -c callee.ptx -o callee.cubin && "
    f"{TOOLS}/nvlink -arch=sm_90 caller.cubin callee.cubin -o out.cubin"
)


@pytest.fixture
def shell(warpsan, tmp_path):
    """shell(COMMAND) runs under warpsan, with a cache of the test's own."""
    (tmp_path / "caller.ptx").write_text(HEADER + CALLER)
    (tmp_path / "callee.ptx").write_text(HEADER + CALLEE)
    whole = CALLEE + CALLER.split("\n", 2)[2].replace(".loc 1", ".loc 3").replace(
        "file 1", "file 3"
    )
    (tmp_path / "whole.ptx").write_text(HEADER + whole)

    def run(command, cache=tmp_path / "cache"):
        return warpsan("sh", "-c", command, env={"WARPSAN_CACHE": str(cache)})

    return run


def assert_overrun_at_its_lines(run, captured=True):
    assert run.kinds == ["out-of-bounds"], run.stderr
    stack = run.findings[0]["sites"][0]["stack"]
    assert stack[-1].get("column") == (7 if captured else None)  # a cubin keeps no columns
    assert [(frame["file"], frame["line"]) for frame in stack] == [
        ("/other folder/inlined.h", 5),
        ("/src/callee.cu", 21),
        ("/src/caller.cu", 11),
    ]


@pytest.mark.parametrize("output", ["-o out.cubin", "--output-file=out.cubin"])
def test_ptxas_is_captured_for_later_runs(shell, output):
    assert shell(f"{PTXAS} {output} whole.ptx && rm whole.ptx").status == 0
    assert_overrun_at_its_lines(shell(OVERRUN))


def test_nvlink_is_captured(shell):
    assert_overrun_at_its_lines(shell(f"{LINK.format(ptxas=PTXAS)} && {OVERRUN}"))


def test_a_failed_ptxas_leaves_the_earlier_capture(shell, tmp_path):
    (tmp_path / "broken.ptx").write_text(HEADER + "nonsense")
    assert shell(f"{PTXAS} whole.ptx -o out.cubin && cp out.cubin kept.cubin").status == 0
    assert shell(f"{PTXAS} broken.ptx -o out.cubin").status != 0
    assert_overrun_at_its_lines(shell(f"cp kept.cubin out.cubin && {OVERRUN}"))


def test_a_cache_that_cannot_be_written_is_replaced_for_the_run(shell, tmp_path):
    command = f"echo $WARPSAN_CACHE; {PTXAS} whole.ptx -o out.cubin && {OVERRUN}"
    run = shell(command, cache=tmp_path / "whole.ptx" / "below a file")
    assert_overrun_at_its_lines(run)
    assert not Path(run.stdout.strip()).exists()


def test_a_damaged_entry_is_not_used(shell, tmp_path):
    shell(f"{PTXAS} whole.ptx -o out.cubin")
    (entry,) = (tmp_path / "cache" / "ptx").iterdir()
    entry.write_bytes(entry.read_bytes()[:-9])
    assert_overrun_at_its_lines(shell(OVERRUN), captured=False)


@pytest.mark.parametrize("command", ["{ptxas} whole.ptx -o out.cubin", LINK], ids=["one", "linked"])
def test_lines_are_restored_from_the_cubin_alone(shell, tmp_path, command):
    command = command.format(ptxas=f"{PTXAS} -lineinfo")
    subprocess.run(command, shell=True, cwd=tmp_path, check=True)
    assert_overrun_at_its_lines(shell(OVERRUN), captured=False)


VARIANTS = """#include <cstdio>
__global__ void tell() {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  printf("only for Hopper");
#else
  printf("for any");
#endif
}
int main() { tell<<<1, 1>>>(); return cudaDeviceSynchronize(); }
"""


def test_the_variant_for_the_presented_device_runs(warpsan):
    program = compile_text("variants.cu", VARIANTS, "-arch=sm_90a")
    run = warpsan(program)
    assert (run.stdout, run.report["notices"]) == ("only for Hopper", [])
    assert warpsan("--arch=sm_100", program).stdout == "for any"


def test_notice_where_a_gpu_would_run_other_code(warpsan):
    codes = ["75,code=[sm_75,compute_75]", "80,code=sm_80", "90a,code=sm_90a"]
    program = compile_text("variants.cu", VARIANTS, *(f"-gencode=arch=compute_{c}" for c in codes))
    for device, wanted in [("90", "90a"), ("86", "80")]:
        (notice,) = warpsan(f"--arch=sm_{device}", program).report["notices"]
        assert f"compute_75 runs in place of the machine code for sm_{wanted}," in notice
        assert notice.endswith(f"code=compute_{wanted}")
    for device in ("75", "100"):
        assert warpsan(f"--arch=sm_{device}", program).report["notices"] == []
