"""The text, JSON, SARIF and HTML reports, and `warpsan report`."""

import json
import os
import subprocess
from html.parser import HTMLParser

import pytest
from harness import CANNOT_CHECK, FOUND, PROBE, PROGRAMS, lines_named, marked_lines, on_terminal

SOURCE = """\
__device__ void add(float *to) {
\tatomicAdd(to, 1);
}
template <class T> __global__ void scale(T *data, int n) {
    data[0] = 0;
    add(data);
}
"""
RACE = [
    "launch=k",
    "begin=race",
    "message=a write races with a write to `_ZZ5scaleIfEvPT_iE4tile`",
    "subject=400",
    "site=write",
    "frame=_Z9atomicAddPff:82:/usr/local/cuda/include/sm_20_atomic_functions.hpp",
    "frame=_Z3addPf:2:app.cu",
    "frame=_Z5scaleIfEvPT_i:6:app.cu",
    "site=write",
    "site-note=the earlier write",
    "show-ptx",
    "frame=_Z5scaleIfEvPT_i:5:app.cu",
    "note=nothing orders the two",
    "send",
]
HOSTILE = "<script>alert(1)</script> \x1b[2J\x07\u009b\u202e [x](1) {0} &amp;"


@pytest.fixture(autouse=True)
def source(tmp_path):
    path = tmp_path / "app.cu"
    path.write_text(SOURCE)
    return path


def test_text(probe, golden):
    golden("launcher_race", probe(*RACE).stderr)


def test_json(probe, source):
    report = probe(*RACE).report
    assert (report["schema"], report["dropped_checks"]) == (1, [])
    (finding,) = report["findings"]
    assert (finding["kind"], finding["kernel"], finding["count"]) == ("race", "scale<float>", 1)
    site = finding["sites"][0]
    assert (site["role"], site["block"], site["thread"]) == ("write", [3, 1, 0], [5, 0, 0])
    assert site["stack"][0]["library"]
    assert site["stack"][1:] == [
        {"function": "add", "file": str(source), "line": 2},
        {"function": "scale<float>", "file": str(source), "line": 6},
    ]


@pytest.mark.parametrize(
    "saved",
    [SOURCE.replace("\n", "\r\n"), SOURCE.replace("\n", "\r"), "\ufeff" + SOURCE, SOURCE.rstrip()],
    ids=["crlf", "cr", "byte-order mark", "no final newline"],
)
def test_source_as_people_save_it(probe, source, saved):
    clean = probe(*RACE)
    source.write_bytes(saved.encode())
    run = probe(*RACE)
    assert (run.stderr, run.findings[0]["sites"]) == (clean.stderr, clean.findings[0]["sites"])


def test_long_source_line_is_cut_between_characters(probe, tmp_path):
    (tmp_path / "app.cu").write_text("é" * 500, encoding="utf-8")
    [site] = probe("race=1").findings[0]["sites"]
    assert site["excerpt"]["lines"] == ["é" * 198 + "..."]


def test_source_and_path_that_are_not_utf8(probe, tmp_path):
    name = os.fsdecode(b"caf\xe9 noir.cu")
    (tmp_path / name).write_bytes(b"x = 1; // d\xe9j\xe0 \xed\xa0\x80 \xf0\x9f\n")
    run = probe("begin=trap", "site=trap", f"frame=f:1:{name}", "send")
    assert "--> caf\ufffd noir.cu:1 in f" in run.stderr
    assert "1 |   x = 1; // d\ufffdj\ufffd" in run.stderr
    assert run.kinds == ["trap"]


@pytest.mark.parametrize("fate", ["moved", "shortened", "a pipe"])
def test_missing_source_line_shows_the_instruction(probe, source, fate):
    source.unlink()
    if fate == "shortened":
        source.write_text("\n")
    elif fate == "a pipe":
        os.mkfifo(source)
    text = probe(*RACE).stderr
    assert "app.cu:2 in add, block (3,1,0), thread (5,0,0)\n      |   ld.global.f32" in text
    assert "-lineinfo" not in text


def test_without_line_information(probe, golden):
    finding = ["site=read", "frame=_Z3addPf", "frame=_Z5scaleIfEvPT_i", "send"]
    golden("launcher_no_lines", probe("begin=race", *finding, "begin=trap", *finding).stderr)


def test_host_stack_has_inlined_frames_and_no_start_up(probe):
    run = probe("begin=leak", "history=allocated", "send")
    stack = run.findings[0]["sites"][0]["stack"]
    functions = [frame["function"] for frame in stack]
    assert functions == ["inlined_call", "add_history", "build_finding", "main"]
    assert {stack[0]["line"]} == marked_lines(PROGRAMS / "probe.c", "// the inlined call")
    assert {stack[1]["line"]} == marked_lines(PROGRAMS / "probe.c", "// its caller")


def test_host_stack_from_a_signal_handler(probe):
    (finding,) = probe("fault=8").findings
    assert marked_lines(PROGRAMS / "probe.c", "// the fault") <= lines_named(finding, "probe.c")


@pytest.mark.parametrize(
    ("stripped", "history"), [("debug", "allocated in add_history"), ("all", "at bare+0x")]
)
def test_host_stack_without_debug_information(warpsan, tmp_path, stripped, history):
    subprocess.run(["strip", f"--strip-{stripped}", PROBE, "-o", tmp_path / "bare"], check=True)
    finding = ["history=allocated", "send"]
    run = warpsan("./bare", "begin=leak", *finding, "begin=trap", *finding)
    assert history in run.stderr
    assert run.stderr.count("compile with -g") == 1


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.text += data


def test_users_text_stays_text(probe, source, tmp_path):
    source.write_text(HOSTILE)
    texts = [f"{action}={HOSTILE}" for action in ("message", "kernel", "note", "site")]
    run = probe(
        *["begin=race", *texts, f"site-note={HOSTILE}", f"frame={HOSTILE}:1:app.cu", "send"],
        *[f"{action}={HOSTILE}" for action in ("notice", "unsupported", "drop")],
        options=["--html", "r.html", "--sarif", "r.sarif"],
    )
    assert run.findings[0]["message"] == HOSTILE
    page = Page(tmp_path / "r.html")
    for text in (run.stderr, page.text):
        assert r"<script>alert(1)</script> \x1b[2J\x07\x9b\u202e [x](1) {0} &amp;" in text
        assert text.replace("\n", "").isprintable()
    assert "script" not in page.tags
    result = json.loads((tmp_path / "r.sarif").read_text())["runs"][0]["results"][0]
    assert r"\[x\](1) {{0}}" in result["message"]["text"]


def test_html(probe, tmp_path):
    probe(*RACE, options=["--html", "r.html"])
    page = Page(tmp_path / "r.html")
    assert page.tags.count("svg") == 3
    assert not page.attributes & {"src", "href"}
    for part in ("atomicAdd(to, 1);", "4 bytes at offset 400", "the earlier write", "1 finding;"):
        assert part in page.text


def test_sarif(probe, tmp_path):
    (tmp_path / "known").write_text("trap")
    run = probe(
        *RACE,
        *["begin=trap", "site=trap", "frame=f:3:/else where/é.cu", "send", "unsupported=wgmma"],
        options=["--sarif", "r.sarif", "--suppressions", "known"],
    )
    log = json.loads((tmp_path / "r.sarif").read_text())
    assert (run.status, log["version"]) == (FOUND, "2.1.0")
    (sarif,) = log["runs"]
    assert sarif["tool"]["driver"]["rules"] == [{"id": "race"}, {"id": "trap"}]
    assert sarif["originalUriBaseIds"]["SRCROOT"]["uri"] == tmp_path.as_uri() + "/"
    assert not sarif["invocations"][0]["executionSuccessful"]
    race, trap = sarif["results"]
    assert race["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "app.cu", "uriBaseId": "SRCROOT"},
        "region": {"startLine": 2},
    }
    assert race["relatedLocations"][0]["physicalLocation"]["region"] == {"startLine": 5}
    assert (race["suppressions"], trap["suppressions"]) == ([], [{"kind": "external"}])
    place = trap["locations"][0]["physicalLocation"]["artifactLocation"]
    assert place == {"uri": "file:///else%20where/%C3%A9.cu"}


def test_color(probe):
    assert "\x1b[" in on_terminal(PROBE, "race=1")
    assert "\x1b[" not in on_terminal(PROBE, "race=1", NO_COLOR="1")
    assert "\x1b[" not in on_terminal("--color=never", PROBE, "race=1")
    assert "\x1b[" not in probe("race=1").stderr
    assert "\x1b[" in probe("race=1", options=["--color", "always"]).stderr


def test_terminal_wraps_between_words():
    sentence = "one seventeen letters " * 10 + "w" * 70
    text = on_terminal(PROBE, "begin=race", f"note={sentence}", "send", columns=50, NO_COLOR="1")
    assert sentence in " ".join(text.split())
    assert all(len(line) <= 50 for line in text.splitlines() if "seventeen" in line)


def test_explanations_are_wrapped_anywhere(probe):
    sentence = "one seventeen letters " * 10 + "end"
    text = probe("begin=race", f"note={sentence}", "send").stderr
    lines = [line for line in text.splitlines() if "seventeen" in line]
    assert " ".join(" ".join(lines).split()) == sentence
    assert [len(line) - len(line.lstrip()) for line in lines] == [2, 4, 4]
    assert all(len(line) <= 100 for line in lines)


def test_saved_report_renders_as_the_live_one(probe, warpsan, source, tmp_path):
    def formats(name):
        return [f"--{kind}={name}.{kind}" for kind in ("json", "sarif", "html")]

    live = probe(*RACE, "unsupported=u", "drop=race", "notice=n", "raise=6", options=formats("a"))
    source.unlink()
    again = warpsan("report", "a.json", *formats("b"))
    assert (again.status, again.stderr) == (live.status, live.stderr)
    for kind in ("json", "sarif", "html"):
        assert (tmp_path / f"b.{kind}").read_text() == (tmp_path / f"a.{kind}").read_text()


def test_saved_reports_merge(probe, warpsan, tmp_path):
    probe("launch=k", "race=1,2", "race=3", options=["--json=a.json"])
    probe("launch=k", "race=2,1", "drop=init", options=["--json=b.json"])
    saved = tmp_path / "b.json"
    saved.write_text("\ufeff" + saved.read_text(), newline="\r\n")
    run = warpsan("report", "a.json", "b.json")
    assert [(f["count"], len(f["processes"])) for f in run.findings] == [(2, 2), (1, 1)]
    assert run.last_line == "warpsan: 2 findings; 2 launches checked, 0 unchecked, 1 check dropped"
    assert (run.status, len(run.report["runs"])) == (FOUND, 2)


def test_status_of_a_saved_report_without_findings(probe, warpsan):
    probe("use", options=["--json=a.json"])
    assert warpsan("report", "a.json").status == 0
    assert warpsan("report", "--require-checked", "a.json").status == CANNOT_CHECK


def bare_report(**fields):
    launches = {"checked": 1, "unchecked": 0}
    return json.dumps({"schema": 1, "launches": launches, "findings": [], **fields})


def test_many_notices_are_each_kept_once(warpsan, tmp_path):
    notices = [f"launch {number}" for number in range(30_000)]
    (tmp_path / "a.json").write_text(bare_report(notices=notices))
    assert warpsan("report", "a.json", "a.json").report["notices"] == notices


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "is empty"),
        ('{"schema": 1,', "not JSON"),
        ("[" * 100000, "not JSON"),
        ("[]", "no warpsan report"),
        ('{"schema": 2}', "a newer warpsan"),
        (bare_report(findings=None), "no list of findings"),
        (bare_report(findings=[3]), "lacks its kind"),
        (bare_report(launches={"checked": 1, "unchecked": "2"}), "no whole numbers"),
        (bare_report(unsupported="cuBLAS"), "is no list"),
    ],
    ids=lambda value: value[:20],
)
def test_damaged_saved_report(warpsan, tmp_path, text, complaint):
    (tmp_path / "bad.json").write_text(text)
    run = warpsan("report", "bad.json")
    assert run.status == CANNOT_CHECK
    assert complaint in run.stderr
