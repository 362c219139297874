"""Reading and writing suppression files."""

import pytest
from harness import CANNOT_CHECK, FOUND

FINDING = [
    "begin=race",
    "site=read",
    "frame=_ZN4GridixEi:7:/my project/src/grid.cuh",
    "frame=_Z5scaleIfEvPT_i:20:/my project/src/app.cu",
    "history=allocated",
    "send",
]


@pytest.fixture
def with_file(probe, tmp_path):
    def run(content, *actions):
        data = content if isinstance(content, bytes) else content.encode()
        (tmp_path / "known.supp").write_bytes(data)
        return probe(*(actions or FINDING), options=["--suppressions", "known.supp"])

    return run


@pytest.mark.parametrize(
    "text",
    [
        "race",
        "* kernel=scale<float>",
        "race kernel=scale",
        "race kernel=sc*",
        "race function=Grid::operator[]",
        "race source=grid.cuh",
        "race source=./src/app.cu:20",
        'race source="my project/*"',
        "race function=scale source=app.cu kernel=scale # why",
        "\ufeff# known\r\n\r\n\trace\tsource=app.cu \r\n",
        "\ufeffrace\r",
    ],
)
def test_entry_matches(with_file, text):
    run = with_file(text)
    assert (run.status, run.findings, len(run.report["suppressed"])) == (0, [], 1)
    assert run.stderr.startswith("warpsan: 0 findings, 1 suppressed;")


@pytest.mark.parametrize(
    "entry",
    [
        "stream-race",
        "race kernel=scal",
        "race kernel=scale<int>",
        "race source=id.cuh",
        "race source=app.cu:21",
        "race function=scale source=grid.cuh",
        "race function=add_history",
    ],
)
def test_entry_that_does_not_match_is_named(with_file, entry):
    run = with_file(f"# first line\n{entry}\n")
    assert run.status == FOUND
    assert "known.supp:2: this suppression matched nothing" in run.stderr


def test_suppressed_kernel_does_not_hide_another_at_the_same_line(with_file):
    run = with_file("race kernel=scale", *FINDING, *FINDING[:-1], "kernel=other", "send", *FINDING)
    assert [(f["kernel"], f["count"]) for f in run.findings] == [("other", 1)]
    assert run.report["suppressed"][0]["count"] == 2


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("races", "starts with a kind"),
        ("race file=a.cu", "expected kernel="),
        ("race kernel=", "exactly one value"),
        ("race kernel=a kernel=b", "exactly one value"),
        ('race source="a b', "quote is not closed"),
        ("race".encode("utf-16"), "save the file as UTF-8"),
        ("race kernel=" + "k" * 40000, "longer than"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_wrong_line_stops_the_run(with_file, content, complaint):
    run = with_file(content, "say=started")
    assert run.status == CANNOT_CHECK
    assert run.stderr.startswith("warpsan: error: known.supp:1: ")
    assert complaint in run.stderr
    assert "started" not in run.stderr


def test_written_file_suppresses_its_run_and_no_more(probe):
    awkward = ["begin=trap", "message=two\nlines", "site=trap", 'frame=a *"\\ b:1:c d.cu', "send"]
    actions = [*FINDING, *awkward, "begin=leak", "history=allocated", "send"]
    assert probe(*actions, options=["--write-suppressions", "known.supp"]).status == FOUND
    run = probe(*actions, "race=1", options=["--suppressions", "known.supp"])
    assert (run.kinds, len(run.report["suppressed"])) == (["race"], 3)
    assert "matched nothing" not in run.stderr


def in_member(name, line):
    return ["begin=race", "site=read", f"frame=_ZN4TileIiE3{name}Ev:{line}:tile.cuh", "send"]


@pytest.mark.parametrize(
    ("function", "left"), [("Tile<int>::put", 1), ("Tile::put", 1), ("Tile::*", 0), ("Tile", 0)]
)
def test_members_of_a_template(with_file, function, left):
    run = with_file(f"race function={function}", *in_member("put", 1), *in_member("get", 2))
    assert len(run.findings) == left


def test_written_entry_for_one_member_hides_no_other(probe):
    probe(*in_member("put", 1), options=["--write-suppressions", "known.supp"])
    run = probe(*in_member("put", 1), *in_member("get", 2), options=["--suppressions=known.supp"])
    assert [f["sites"][0]["stack"][0]["function"] for f in run.findings] == ["Tile<int>::get"]


def test_saved_report_is_suppressed_later(probe, warpsan, tmp_path):
    probe(*FINDING, options=["--json=saved.json"])
    (tmp_path / "known.supp").write_text("race")
    assert warpsan("report", "--suppressions=known.supp", "saved.json").status == 0
