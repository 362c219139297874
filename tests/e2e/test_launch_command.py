"""`warpsan launch`, --trace and --dump-ptx: working with PTX alone."""

import os
import re
import struct

import pytest
from harness import CANNOT_CHECK, FOUND, PROGRAMS, compile_cuda

PTX = PROGRAMS / "scale.ptx"


@pytest.fixture
def scale(warpsan):
    return lambda *arguments: warpsan("launch", "--kernel=scale", PTX, *arguments)


@pytest.mark.parametrize(
    ("buffer", "printed"),
    [
        ("f32[4]=1.5", "-3 -3 -3 1.5"),
        ("f32[4]=iota", "-0 -2 -4 3"),
        ("f32[]=1,2,3e2,4", "-2 -4 -600 4"),
        ("f32[5]=1,2", "-2 -4 -2 2 1"),
        ("f32[]=@my data", "-2 -4 -6"),
    ],
)
def test_buffers(scale, tmp_path, buffer, printed):
    (tmp_path / "my data").write_bytes(struct.pack("3f", 1, 2, 3))
    run = scale("--grid=2", "--block", "2,1,1", "--print=1", "--leaks", buffer, "-2", "0x2")
    run.assert_clean()
    assert run.stdout == printed + "\n"


def test_structure_and_configuration(warpsan):
    options = ["--kernel=unp", "--shared=100000", "--print=1", "--cooperative"]
    run = warpsan("launch", PTX, *options, "s16:-7 s64[4] f64:1e10")
    run.assert_clean()
    assert run.stdout == "-7 10000000000 1 100000\n"
    options = ["--kernel=unpack", "--grid=2", "--cluster=2", "--print=1"]
    assert warpsan("launch", PTX, *options, "s16:1 s64[4] f64:2").stdout == "1 2 2 0\n"


@pytest.mark.parametrize(
    ("arguments", "kind"),
    [
        (["--block=128", "f32[100]=1", "2", "100"], "out-of-bounds"),
        (["--print=1", "f32[100]", "2", "0"], "uninitialized"),
        (["0", "2", "0"], "wild-pointer"),
        (["--block=2048", "f32[1]=1", "2", "0"], "api-error"),
    ],
)
def test_findings(scale, arguments, kind):
    run = scale("--leaks", *arguments)
    assert (run.status, set(run.kinds)) == (FOUND, {kind})
    assert "standalone" not in run.stderr
    assert "unknown place" not in run.stderr


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["f32[1]", "2"], "takes 3 arguments (u64, f32, u32), not 2"),
        (["f32[1]", "two", "0"], "argument 2, `two`: `two` is no value of the type f32"),
        (["f32[1]", "2", "1.5"], "no value of the type u32"),
        (["f32[1]", "2", "4294967296"], "no value of the type u32"),
        (["f32[1]", "2", "f32[1]"], "that makes 8 bytes, and the kernel takes 4"),
        (["f32[1]", "", "0"], "that makes 0 bytes"),
        (["float[1]", "2", "0"], "the types are"),
        (["f32[1", "2", "0"], "write a buffer as"),
        (["f32[]", "2", "0"], "needs a length"),
        (["f32[-1]", "2", "0"], "needs a length"),
        (["f32[1]=1,2", "2", "0"], "2 values for 1 elements"),
        (["f32[]=@absent", "2", "0"], "cannot read absent"),
        (["f32[99999999999999]", "2", "0"], "no memory"),
        (["--print=2", "f32[1]", "2", "0"], "that argument is no buffer"),
        (["--grid=0", "f32[1]", "2", "0"], "--grid takes one to three numbers"),
        (["--block=1,2,3,4", "f32[1]", "2", "0"], "--block takes"),
        (["--kernel=other"], "with --kernel: scale unpack"),
        (["--trace=3"], "--trace takes a block and a thread"),
        (["--shrink"], "applies only to `warpsan replay`"),
    ],
)
def test_wrong_arguments(scale, arguments, complaint):
    run = scale(*arguments)
    assert run.status == CANNOT_CHECK
    assert complaint in run.stderr


@pytest.mark.parametrize(
    ("change", "status", "phrase"),
    [
        (
            lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n").rstrip(),
            FOUND,
            "PTX line 23",
        ),
        (lambda text: text.replace(b"\n", b"\r").replace(b" ", b"\t"), FOUND, "PTX line 23"),
        (lambda text: text.decode().encode("utf-16"), CANNOT_CHECK, "save the file as UTF-8"),
        (lambda text: text.replace(b"mul.f32", b"mul f32"), CANNOT_CHECK, "line 24"),
        (lambda text: text[:600], CANNOT_CHECK, "cannot read k.ptx as PTX"),
        (lambda text: text[:42], CANNOT_CHECK, "k.ptx"),
        (lambda _: b"\x7fELF\0\0", CANNOT_CHECK, "cannot read k.ptx as PTX"),
    ],
)
def test_files(warpsan, tmp_path, change, status, phrase):
    (tmp_path / "k.ptx").write_bytes(change(PTX.read_bytes()))
    run = warpsan("launch", "k.ptx", "--kernel=scale", "--block=2", "f32[1]=1", "2", "1")
    assert run.status == status
    assert phrase in run.stderr


def test_report_names_the_command(scale):
    [run] = scale("f32[1]=1", "2", "0").report["runs"]
    assert run["command"].startswith("warpsan launch --kernel=scale ")


def test_pipe_is_refused_by_name(warpsan, tmp_path):
    os.mkfifo(tmp_path / "k.ptx")
    assert "cannot read k.ptx: it is no regular file" in warpsan("launch", "k.ptx").stderr


def test_trace(scale, golden):
    shape = ["--grid=2", "--block=2", "--jobs=1"]
    golden("trace", scale(*shape, "--trace=1:1", "f32[4]=iota", "0.5", "3").stderr)
    idle = scale(*shape, "--trace=(1,0,0):(1,0,0)", "f32[4]=iota", "0.5", "2").stderr
    assert re.findall(r"^ +(\d+) \|", idle, re.MULTILINE)[-3:] == ["19", "20", "27"]
    assert "no such block or thread" in scale(*shape, "--trace=0:2", "f32[4]=0", "1", "0").stderr


def test_trace_leads_up_to_the_finding(warpsan):
    program = compile_cuda(PROGRAMS / "reproducers.cu")
    run = warpsan("--trace=0:13", "--launch-count=1", program, "undefined")
    trace, _ = run.stderr.split("error[uninitialized]")
    assert run.stderr.count("trace of `sum`, block (0,0,0), thread (13,0,0)") == 1
    assert re.search(r"reproducers.cu:\d+: if \(bytes\[threadIdx.x\] == 7\)", trace)
    assert re.search(r"ld.global.* = 0 \(undefined\)", trace)


def test_trace_changes_no_result(warpsan):
    program = compile_cuda(PROGRAMS / "reproducers.cu")
    plain, traced = (warpsan(*options, program, "heap") for options in ([], ["--trace=0:0"]))
    assert (traced.stdout, traced.kinds) == (plain.stdout, plain.kinds)
    assert re.search(r"shl.b32.* = 4 -> %r\d+ = 8", traced.stderr)


def test_dumped_ptx_can_be_launched(warpsan, tmp_path):
    program = compile_cuda(PROGRAMS / "reproducers.cu")
    first = warpsan("--dump-ptx=ptx", program, "heap")
    [path] = (tmp_path / "ptx").iterdir()
    site = first.findings[0]["sites"][0]
    assert path.name.startswith("prepare-")
    assert site["ptx"] in path.read_text().splitlines()[site["ptx_line"] - 1]
    assert warpsan("launch", "--kernel=consume", path, "s32[]=4", "s32[4]").kinds == [
        "out-of-bounds"
    ]
