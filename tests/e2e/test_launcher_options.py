"""The command line: options, wrong usage and exit statuses."""

import json
import re
import signal

import pytest
from harness import BUILD, CANNOT_CHECK, FOUND, PROBE, ROOT, WARPSAN, run_command


def environment(warpsan, *options, **keywords):
    run = warpsan(*options, "env", "-0", **keywords)
    assert run.status == 0, run.stderr
    return dict(entry.split("=", 1) for entry in run.stdout.split("\0") if entry)


def checks(races, sync, init):
    return {"CHECK_RACES": races, "CHECK_SYNC": sync, "CHECK_INIT": init}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", checks(1, 1, 1) | {"LEAKS": 0, "STRICT": 0, "ARCH": 90, "DEVICES": 1, "SEED": 0}),
        ("--engine cpu", {"ENGINE": 0}),
        ("--checks memory", checks(0, 0, 0)),
        ("--checks=race,init", checks(1, 0, 1)),
        ("--tool memcheck", checks(0, 0, 0)),
        ("--tool=racecheck", checks(1, 0, 0)),
        ("--tool synccheck", checks(0, 1, 0)),
        ("--tool initcheck", checks(0, 0, 1)),
        ("--leaks --strict --keep-going", {"LEAKS": 1, "STRICT": 1, "KEEP_GOING": 1}),
        ("--leak-check full", {"LEAKS": 1}),
        ("--leaks --leak-check=no", {"LEAKS": 0}),
        ("--jobs 3 --seed=18446744073709551615", {"JOBS": 3, "SEED": 2**64 - 1}),
        ("--arch sm_75 --devices=4", {"ARCH": 75, "DEVICES": 4}),
        ("--arch=sm_90a", {"ARCH": 90}),
        ("--padding 32 --launch-timeout=0", checks(1, 1, 1)),
        ("--racecheck-report all --show-backtrace no --", checks(1, 1, 1)),
    ],
)
def test_settings_reach_the_program(warpsan, options, expected):
    variables = environment(warpsan, *options.split())
    assert {name: int(variables[f"WARPSAN_{name}"]) for name in expected} == expected


def test_other_auditors_and_tunables_are_kept(warpsan):
    before = {"LD_AUDIT": "/absent/other.so", "GLIBC_TUNABLES": "glibc.malloc.arena_max=2"}
    variables = environment(warpsan, WARPSAN, env=before)  # and an outer warpsan's are not doubled
    assert variables["LD_AUDIT"] == f"{BUILD}/lib/warpsan/libwarpsan-loader.so:/absent/other.so"
    assert variables["GLIBC_TUNABLES"].split(":") == [
        "glibc.rtld.optional_static_tls=8192",
        "glibc.malloc.arena_max=2",
    ]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("", "no program to run"),
        ("--leaks --", "no program to run"),
        ("--bogus=1 true", "unknown option --bogus;"),
        ("--jobs", "--jobs needs a value"),
        ("--html= true", "--html needs a value"),
        ("--html --leaks true", "--html needs a value"),
        ("--leaks=yes true", "--leaks takes no value"),
        ("--jobs 0 true", "a number from 1 to 1024"),
        ("--jobs 2x true", "a number from 1 to 1024"),
        ("--seed -1 true", "a number from 0 to"),
        ("--seed 18446744073709551616 true", "a number from 0 to"),
        ("--devices 17 true", "a number from 1 to 16"),
        ("--error-exitcode 256 true", "a number from 0 to 255"),
        ("--checks race, true", "any of memory, race, sync and init"),
        ("--checks races true", "any of memory, race, sync and init"),
        ("--engine tpu true", "takes cpu|gpu"),
        ("--engine gpu --keep-going true", "the GPU engine cannot"),
        ("--arch 90 true", "such as sm_90"),
        ("--arch sm_91 true", "such as sm_90"),
        ("--kernel-name regex=a[ true", "no regular expression"),
        ("--kernel-name name=x true", "a kernel filter is"),
        ("--log-file a%z true", "% starts %p"),
        ("--log-file %q{WARPSAN_ABSENT} true", "WARPSAN_ABSENT, which is not set"),
        ("--html a --sarif ./a true", "named for two reports"),
        ("--suppressions absent true", "cannot read absent"),
        ("report", "no saved report"),
        ("report --leaks a.json", "applies to a run"),
    ],
)
def test_wrong_usage(warpsan, arguments, complaint):
    run = warpsan(*arguments.split())
    assert (run.status, run.stdout) == (CANNOT_CHECK, "")
    assert complaint in run.stderr


def test_arguments_after_the_program_are_its_own(warpsan):
    assert warpsan("printf", "%s|", "--help", "a b", "", "--").stdout == "--help|a b||--|"


def test_version(warpsan):
    run = warpsan("--version")
    assert run.status == 0
    assert re.fullmatch(r"warpsan \d+\.\d+\.\d+\n", run.stdout)


def test_every_option_is_documented(warpsan):
    run = warpsan("--help")
    assert run.status == 0
    assert "Examples:" in run.stdout
    options = set(re.findall(r"^  (?:-\w, )?(--[a-z-]+)", run.stdout, re.MULTILINE))
    assert {"--json", "--launch-skip"} <= options
    for page in ("usage.md", "warpsan.1.in"):
        text = (ROOT / "docs" / page).read_text().replace("\\-", "-")
        assert options - set(re.findall(r"--[a-z-]+", text)) == set(), page


@pytest.mark.parametrize(
    ("options", "actions", "status"),
    [
        ("", "launch=k", 0),
        ("", "launch=k exit=7", 7),
        ("", "launch=k raise=11", -signal.SIGSEGV),
        ("", "race=1", FOUND),
        ("", "race=1 exit=7", FOUND),
        ("", "race=1 raise=9", FOUND),
        ("", "unsupported=x exit=7", CANNOT_CHECK),
        ("", "unsupported=x race=1", FOUND),
        ("", "notice=x drop=race", 0),
        ("--error-exitcode 3", "race=1", 3),
        ("--error-exitcode=3", "exit=7", 7),
        ("--error-exitcode 0", "race=1", 0),
        ("--error-exitcode 0", "race=1 unsupported=x", CANNOT_CHECK),
        ("--require-checked", "launch=k", 0),
        ("--require-checked", "launch=k exit=7", 7),
        ("--require-checked", "use", CANNOT_CHECK),
        ("--require-checked", "launch=k drop=race", CANNOT_CHECK),
        ("--require-checked --launch-skip 1", "launch=k launch=k", CANNOT_CHECK),
        ("--require-checked", "race=1", FOUND),
        ("--report-api-errors no", "begin=api-error send", 0),
        ("--report-api-errors no", "race=1", FOUND),
        ("--report-api-errors explicit", "begin=api-error send", FOUND),
    ],
)
def test_exit_status(probe, options, actions, status):
    assert probe(*actions.split(), options=options.split()).status == status


def test_program_that_cannot_start(warpsan, tmp_path):
    (tmp_path / "plain").write_text("not a program")
    (tmp_path / "here").symlink_to(PROBE)
    assert warpsan("./absent").status == 127
    assert warpsan("./plain").status == 126
    run = warpsan("here")
    assert run.status == 127
    assert "write ./ before" in run.stderr
    assert run.report["unsupported"]
    assert "options go after `warpsan replay`" in warpsan("--strict", "replay", "a.capture").stderr


@pytest.mark.parametrize(
    ("actions", "line"),
    [
        ("", "0 findings; 0 launches checked, 0 unchecked; the program made no CUDA call"),
        ("use", "0 findings; 0 launches checked, 0 unchecked"),
        ("launch=k race=1", "1 finding; 1 launch checked, 0 unchecked"),
        ("launch=k fork launch=k", "0 findings; 3 launches checked, 0 unchecked"),
        ("launch=k drop=race", "0 findings; 1 launch checked, 0 unchecked, 1 check dropped"),
        ("unsupported=x", "0 findings; 0 launches checked, 0 unchecked; the check is incomplete"),
    ],
)
def test_last_line(probe, actions, line):
    run = probe(*actions.split())
    assert (run.last_line, run.stdout) == (f"warpsan: {line}", "")


@pytest.mark.parametrize(
    ("options", "unchecked"),
    [
        ("--kernel-name scan", ["sort", "sum"]),
        ("--kernel-name kns=s.an", ["scan", "scan2", "sort", "sum"]),
        ("--kernel-name=kne=_Z4scanPi,kernel_substring=sum", ["scan2", "sort"]),
        ("--kernel-name kernel_name=sum --kernel-name regex=^_Z4.{3,4}Pi$", ["scan2"]),
        ("--kernel-name-exclude kns=scan", ["scan", "scan2"]),
        ("--launch-skip 1 --launch-count=2", ["scan", "sum"]),
        ("--kernel-name scan -s 1 -c 1", ["scan", "sort", "sum"]),
    ],
)
def test_choosing_launches(probe, options, unchecked):
    kernels = ["_Z4scanPi", "_Z5scan2Pi", "_Z4sortPi", "sum"]
    run = probe(*(f"launch={kernel}" for kernel in kernels), options=options.split())
    assert run.report["unchecked_kernels"] == unchecked
    assert run.report["launches"] == {"checked": 4 - len(unchecked), "unchecked": len(unchecked)}
    assert f"launches went unchecked: `{unchecked[0]}`" in run.stderr


@pytest.mark.parametrize(("choice", "unchecked"), [("all", 0), ("application-only", 1)])
def test_target_processes(probe, choice, unchecked):
    run = probe("fork", "launch=k", options=["--target-processes", choice])
    assert run.report["launches"] == {"checked": 2 - unchecked, "unchecked": unchecked}


def test_print_limit(probe):
    run = probe("race=1", "race=2", "race=3", options=["--print-limit", "1"])
    assert (run.stderr.count("error[race]"), len(run.findings)) == (1, 3)
    assert "left 2 findings unprinted" in run.stderr


def test_log_file(probe, tmp_path):
    run = probe("race=1", options=["--log-file", "%q{WHO}-%p-100%%.log"], env={"WHO": "me"})
    (log,) = tmp_path.glob("*.log")
    assert re.fullmatch(r"me-\d+-100%\.log", log.name)
    assert run.stderr == ""
    assert "error[race]" in log.read_text()
    assert "========= ERROR SUMMARY: 1 error\n" in log.read_text()


@pytest.mark.parametrize(
    "option", ["--json", "--sarif", "--html", "--log-file", "--write-suppressions"]
)
def test_unwritable_report_is_an_error(probe, option):
    early = probe("say=started", options=[option, "absent/report"])
    assert early.status == CANNOT_CHECK
    assert early.stderr == "warpsan: error: cannot write absent/report: No such file or directory\n"
    late = probe("launch=k", options=[option, "/dev/full"])
    assert late.status == CANNOT_CHECK
    assert "cannot write /dev/full: No space left on device" in late.stderr


def test_report_never_replaces_an_input(warpsan, tmp_path):
    (tmp_path / "data").write_text("race\n")
    assert warpsan("--html", "data", "cat", "./data").status == CANNOT_CHECK
    assert (
        warpsan("--suppressions=data", "--write-suppressions=data", "true").status == CANNOT_CHECK
    )
    assert (tmp_path / "data").read_text() == "race\n"


@pytest.mark.parametrize("head", [b"\x7fELF\2\1", b"#!/bin/sh\n"])
def test_report_never_replaces_a_program(warpsan, tmp_path, head):
    (tmp_path / "app").write_bytes(head)
    run = warpsan("--html", "./app", "input")
    assert (run.status, (tmp_path / "app").read_bytes()) == (CANNOT_CHECK, head)
    assert "which is a program" in run.stderr


def test_closed_standard_error_does_not_spoil_the_report(tmp_path):
    run = run_command(["sh", "-c", '"$0" --json r.json "$1" race=1 2>&-', WARPSAN, PROBE], tmp_path)
    assert run.status == FOUND
    assert len(json.loads((tmp_path / "r.json").read_text())["findings"]) == 1
