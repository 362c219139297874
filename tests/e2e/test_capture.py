"""--capture and `warpsan replay`: a launch shows its finding again without its program."""

import re
import struct
import subprocess
from pathlib import Path

import pytest
from cases import cases_in
from harness import CANNOT_CHECK, FOUND, PROGRAMS, compile_cuda

HEAD = 24  # the magic and the version
FIRST_VERSION = Path(__file__).parent / "golden" / "version_1.capture"


@pytest.fixture(scope="module")
def program():
    return compile_cuda(PROGRAMS / "reproducers.cu")


@pytest.fixture
def capture(warpsan, tmp_path):
    """capture(*ARGUMENTS) gives the run and the one file that it saves."""

    def run(*arguments):
        result = warpsan("--jobs=1", "--capture", "saved é/launches", *arguments)
        [path] = (tmp_path / "saved é" / "launches").iterdir()
        assert str(path) in result.stderr
        return result, path

    return run


def essence(finding):
    """All but the history, which is in the host program."""
    sites = [site for site in finding["sites"] if not site.get("host")]
    return {**finding, "sites": sites, "processes": None, "count": None}


def unpack(path):
    frame = path.read_bytes()[HEAD:]
    return subprocess.run(["zstd", "-d"], input=frame, capture_output=True, check=True).stdout


def repack(path, records):
    frame = subprocess.run(["zstd"], input=records, capture_output=True, check=True).stdout
    path.write_bytes(path.read_bytes()[:HEAD] + frame)


@pytest.mark.parametrize("case", cases_in("founding"), ids=lambda case: case.name)
def test_founding_bug_replays(case, capture, warpsan):
    first, path = capture(case.build())
    again = warpsan("replay", "--jobs=1", path)
    assert again.status == FOUND
    assert list(map(essence, again.findings)) == list(map(essence, first.findings))


@pytest.mark.parametrize(
    ("mode", "phrase"),
    [
        ("variables", "just past the end of a 16-byte allocation"),
        ("host", "the host's stack"),
        ("freed", "16-byte allocation that was freed"),
        ("managed", "20 bytes past the end"),
        ("before", "8 bytes past the end"),
        ("undefined", "never-written"),
        ("offset", "past the end"),
        ("heap", "a 32-byte allocation on the device heap"),
    ],
)
def test_replay_gives_the_same_finding(program, capture, warpsan, mode, phrase):
    first, path = capture(program, mode)
    again = warpsan("replay", "--jobs=1", "--require-checked", path)
    assert again.status == FOUND
    assert phrase in again.findings[0]["message"]
    if mode == "heap":  # where a block was allocated is history too
        first.findings[0]["sites"] = first.findings[0]["sites"][: len(again.findings[0]["sites"])]
        assert again.stdout == "1\n"
    assert list(map(essence, again.findings)) == list(map(essence, first.findings))
    assert path.stat().st_size < 20_000


def test_memory_out_of_reach_is_left_out(program, capture):
    _, path = capture(program, "variables")
    assert path.name == "walk-1.capture"
    assert b"no kernel can" not in unpack(path)


def test_only_new_findings_are_captured(program, warpsan, tmp_path):
    (tmp_path / "known").write_text("race\n")
    warpsan("--capture=saved", program, "clean").assert_clean()
    warpsan("--capture=saved", "--suppressions=known", program, "collide").assert_clean()
    assert not list((tmp_path / "saved").iterdir())
    for _ in range(2):
        warpsan("--capture=saved", program, "undefined")
    names = sorted(path.name for path in (tmp_path / "saved").iterdir())
    assert names == ["sum-1.capture", "sum-2.capture"]


def test_folder_that_cannot_be_made(program, warpsan, tmp_path):
    (tmp_path / "file").touch(0o755)
    for folder in ("file", "file/below"):
        run = warpsan("--capture", folder, program, "clean")
        assert (run.status, run.stdout) == (CANNOT_CHECK, "")
        assert f"cannot write to the folder {folder}" in run.stderr


def test_settings_travel_with_the_launch(program, capture, warpsan):
    _, path = capture("--keep-going", program, "careless")
    assert warpsan("replay", path).kinds == ["out-of-bounds", "out-of-bounds"]


def test_replay_says_when_the_finding_does_not_show(program, capture, warpsan):
    _, path = capture(program, "collide")
    run = warpsan("replay", "--checks=memory", path)
    run.assert_clean()
    assert "captured for a finding (race) that this replay does not show" in run.stderr


@pytest.mark.parametrize(
    ("mode", "blocks"), [("collide", "2 of the 1000"), ("third", "3 of the 100")]
)
def test_shrink(program, capture, warpsan, mode, blocks):
    first, path = capture(program, mode)
    smaller = path.with_name(f"{mode}-2.capture")
    for arguments in (["--shrink", path], [smaller], ["--shrink", smaller]):
        run = warpsan("replay", *arguments)
        assert run.kinds == first.kinds
        assert f"running {blocks} blocks" in run.stderr
        assert run.report["launches"] == {"checked": 1, "unchecked": 0}
    assert "cannot shrink" in run.stderr
    assert len(list(path.parent.iterdir())) == 2


def test_first_version_of_the_format_still_opens(warpsan):
    run = warpsan("replay", FIRST_VERSION)
    assert [finding["message"] for finding in run.findings] == [
        "4-byte read just past the end of a 400-byte allocation"
    ]


def test_later_additions_are_skipped_or_refused(warpsan, tmp_path):
    path = tmp_path / "later.capture"
    path.write_bytes(FIRST_VERSION.read_bytes())
    records = unpack(path)
    (size,) = struct.unpack_from("<Q", records, 4)
    longer = b"LNCH" + struct.pack("<Q", size + 8) + records[12 : 12 + size] + bytes(8)
    repack(path, b"hint" + struct.pack("<Q", 2) + b"hi" + longer + records[12 + size :])
    assert warpsan("replay", path).status == FOUND
    repack(path, b"NEED" + bytes(8) + records)
    assert "does not know" in warpsan("replay", path).stderr


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda _: b"", "no file that --capture wrote"),
        (lambda _: b".version 8.0\n" * 9, "no file that --capture wrote"),
        (lambda data: data[:16] + b"\2" + data[17:], "a newer warpsan wrote it"),
        (lambda data: data[:HEAD], "cut short"),
        (lambda data: data[:-200], "cut short"),
        (lambda data: data[:-1], "cut short"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "bytes have changed"),
        (lambda data: data.replace(b"\n", b"\r\n"), "no file that --capture wrote"),
    ],
)
def test_damaged_file(warpsan, tmp_path, spoil, complaint):
    (tmp_path / "bad").write_bytes(spoil(FIRST_VERSION.read_bytes()))
    run = warpsan("replay", "bad")
    assert run.status == CANNOT_CHECK
    assert re.search(f"cannot replay bad: .*{complaint}", run.stderr)


def test_file_that_cannot_be_read(warpsan):
    for path, complaint in (("absent", "No such file"), (".", "Is a directory")):
        run = warpsan("replay", path)
        assert run.status == CANNOT_CHECK
        assert complaint in run.stderr


def test_no_field_can_crash_a_replay(warpsan, tmp_path):
    path = tmp_path / "forged.capture"
    path.write_bytes(FIRST_VERSION.read_bytes())
    records, at, places = unpack(path), 0, []
    while at < len(records):
        tag, size = struct.unpack_from("<4sQ", records, at)
        if tag in (b"LNCH", b"OBJT"):  # their numbers come last, or nearly
            places += range(at + 12 + size - 8, at + 11, -8)
        if tag == b"DATA":
            places += range(at + 4, at + 36, 8)
        at += 12 + size
    statuses = set()
    for place in places:
        for value in (0, 2**64 - 1):
            repack(path, records[:place] + struct.pack("<Q", value) + records[place + 8 :])
            run = warpsan("replay", path)
            assert "signal" not in run.stderr, (place, value)
            statuses.add(run.status)
    assert statuses == {0, FOUND, CANNOT_CHECK}


def test_function_pointers_of_a_later_module_replay(capture, warpsan):
    program = compile_cuda(PROGRAMS / "two_modules.cu", PROGRAMS / "second_module.cu")
    first, path = capture(program, "overrun")
    again = warpsan("replay", path)
    assert first.kinds == again.kinds == ["out-of-bounds"], again.stderr
    assert again.findings[0]["message"] == first.findings[0]["message"]
