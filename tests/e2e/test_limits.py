"""Past each limit in docs/usage.md comes a clear refusal, within a cap on memory and time."""

import json
import struct
import sys

import pytest
from harness import CANNOT_CHECK, FOUND, PROGRAMS, WARPSAN, run_command

MEMORY_BYTES = 2 << 30
PROCESSOR_SECONDS = 60  # each takes a few at most


@pytest.fixture
def capped(tmp_path):
    def run(*arguments, memory=MEMORY_BYTES, command=()):
        caps = ["prlimit", f"--data={memory}", f"--cpu={PROCESSOR_SECONDS}"]
        report = tmp_path / "report.json"
        words = [*caps, WARPSAN, *command, "--json", report, *arguments]
        return run_command(words, tmp_path, report=report)

    return run


@pytest.fixture
def launch(capped, tmp_path):
    def run(body, before="", options=(), **keywords):
        (tmp_path / "k.ptx").write_text(
            f".version 8.0\n.target sm_90\n.address_size 64\n{before}\n"
            f".entry k() {{ .reg .b32 %t;\n{body}\n}}"
        )
        return capped("k.ptx", *options, command=["launch"], **keywords)

    return run


def nested(opening, middle, closing, depth=100_000):
    return opening * depth + middle + closing * depth


def using_registers(count):
    vectors = (", ".join(f"%r{at + part}" for part in range(4)) for at in range(0, count, 4))
    moves = "".join(f"mov.v4.b32 {{{vector}}}, {{0, 0, 0, 0}};" for vector in vectors)
    return f".reg .b32 %r<{count}>; {moves}"


REFUSED = {
    "scopes nest more than 200 deep": lambda: (nested("{", "", "}"),),
    "expression nests more than 200 deep": lambda: (f"mov.u32 %t, {nested('(', '1', ')')};",),
    "more than 1048576 registers": lambda: (using_registers((1 << 20) + 4),),
    "more than 2097152 instructions": lambda: ("ret;" * ((1 << 21) + 1),),
    "512 KiB of local memory": lambda: (".local .b8 x[600000]; st.local.u8 [x], 1;",),
    "larger than 1024 GiB": lambda: ("", ".global .b8 x[2000000000000];"),
    "no room for the variables": lambda: ("", ".global .b8 x[900000000000];"),
    "at most 134217728 blocks": lambda: ("", "", ["--grid=134217729"]),
}


@pytest.mark.parametrize("complaint", REFUSED)
def test_kernel_is_refused(launch, complaint):
    run = launch(*REFUSED[complaint]())
    assert run.status == CANNOT_CHECK
    assert complaint in run.report["unsupported"][0]


def test_nesting_at_the_limit(launch):
    move = f"mov.u32 %t, {nested('(', '1', ')', 199)};"
    launch(nested("{", move, "}", 199)).assert_clean()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("", "a thousand deep"),
        (".local .b8 x[400000]; st.local.u8 [x], 1;", "512 KiB"),
        (".reg .b64 %x; alloca.u64 %x, 400000;", "512 KiB"),
    ],
)
def test_endless_recursion(launch, body, message):
    run = launch("call f;", f".func f() {{ {body} call f; }}")
    assert (run.status, run.kinds) == (FOUND, ["trap"])
    assert message in run.findings[0]["message"]


def test_fatbin_that_unpacks_to_too_much(capped, tmp_path):
    packed_with_zstd = 0x8000
    entry = struct.pack("<HxxIQI8xI8xQ8xQ", 1, 64, 8, 8, 90, packed_with_zstd, (1 << 30) + 1)
    (tmp_path / "k.fatbin").write_bytes(
        struct.pack("<IHHQ", 0xBA55ED50, 1, 16, 72) + entry + bytes(8)
    )
    run = capped(sys.executable, PROGRAMS / "launch_cubin.py", "k.fatbin", "k", "1", "1", "0")
    assert run.status == CANNOT_CHECK
    assert "unpacks to is larger than 1 GiB" in run.report["unsupported"][0]


def test_ptx_that_is_too_long(capped, tmp_path):
    with (tmp_path / "k.ptx").open("w") as file:
        file.truncate((1 << 30) + 1)
    run = capped("k.ptx", command=["launch"], memory=256 << 20)
    assert run.status == CANNOT_CHECK
    assert "larger than 1 GiB" in run.report["unsupported"][0]


def test_findings_kept(capped, tmp_path):
    findings = [{"kind": "race", "message": str(n), "count": 1, "sites": []} for n in range(10_001)]
    saved = {"schema": 1, "launches": {"checked": 1, "unchecked": 0}, "findings": findings}
    (tmp_path / "saved.json").write_text(json.dumps(saved))
    run = capped("saved.json", command=["report"])
    assert (run.status, len(run.findings)) == (FOUND, 10_000)
    assert "the rest are left out" in run.report["notices"][0]


def test_no_memory_for_the_checks_is_in_the_report(launch):
    body = ".local .b8 x[500000]; st.local.u8 [x], 1; bar.sync 0;"
    run = launch(body, options=["--block=1024"], memory=128 << 20)
    assert (run.status, run.report["launches"]["unchecked"]) == (CANNOT_CHECK, 1)
    assert "no memory left" in run.report["unsupported"][0]
