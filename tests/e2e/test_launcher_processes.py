"""No finding is lost and nothing is left behind, whatever the program's processes do."""

import json
import os
import pty
import re
import select
import signal
import subprocess
from pathlib import Path

import pytest
from harness import CANNOT_CHECK, FOUND, PROBE, SECONDS, WARPSAN, run_command

FOREVER = f"sleep={2 * SECONDS * 1000}"


@pytest.mark.parametrize("action", ["close", "chdir=/", "exec", "close exec", "detach sleep=100"])
def test_findings_survive(probe, action):
    run = probe("launch=k", "race=1", *action.split(), "launch=k", "race=2", "exit=0")
    assert (run.status, run.kinds) == (FOUND, ["race", "race"])
    assert run.report["launches"]["checked"] == 2


def test_findings_are_printed_as_they_happen(probe):
    text = probe("say=before", "race=1", "say=after").stderr
    assert text.index("before") < text.index("error[race]") < text.index("after")


def test_crash_keeps_findings_and_counts(probe):
    run = probe("launch=k", "races=1000", "raise=9")
    assert [finding["count"] for finding in run.findings] == [1000]
    assert re.findall(r"\S+ was seen .*", run.stderr) == ["(race) was seen 1000 times"]
    assert "ended by signal 9" in run.stderr


def test_repeats_merge_in_any_order_of_sites(probe):
    run = probe("race=1,2", "race=2,1", "race=1,3", "race=1", "race=1,1")
    assert [finding["count"] for finding in run.findings] == [2, 1, 2]
    assert run.stderr.count("error[race]") == 3


def test_kind_tells_findings_apart_but_history_does_not(probe):
    site = ["site=read", "frame=f:1:a.cu"]
    run = probe(
        *["begin=race", *site, "send"],
        *["begin=race", *site, "history=allocated", "kernel=other", "send"],
        *["begin=trap", *site, "send"],
    )
    assert [(f["kind"], f["count"]) for f in run.findings] == [("race", 2), ("trap", 1)]


def test_finding_names_its_processes(warpsan):
    run = warpsan("sh", "-c", '"$0" race=1 "say=a b"; "$0" race=1 race=2; true', PROBE)
    first, second = run.findings
    commands = [process["command"] for process in first["processes"]]
    assert [command.split("probe", 1)[1].lstrip("'") for command in commands] == [
        " race=1 'say=a b'",
        " race=1 race=2",
    ]
    assert f"in process {second['processes'][0]['pid']}: {commands[1]}" in run.stderr


def test_many_processes_at_once(probe):
    run = probe("launch=k", "detach", *["fork"] * 5, "races=10", "notice=once")
    assert run.findings[0]["count"] == 320
    assert len(run.findings[0]["processes"]) == 32
    assert run.stderr.count("note: once") == 1


def test_undelivered_finding_is_no_clean_run(probe):
    run = probe("launch=k", "no-descriptors", "race=1")
    assert run.status == CANNOT_CHECK
    assert "error[race]: something went wrong" in run.stderr
    assert "could not deliver" in run.stderr


def test_server_that_the_program_started_is_not_waited_for(warpsan):
    run = warpsan("sh", "-c", f"sleep {2 * SECONDS} >/dev/null 2>&1 & echo $!")
    os.kill(int(run.stdout), signal.SIGKILL)
    assert run.status == 0
    assert "left processes running" in run.stderr


def test_program_inherits_no_descriptor_or_signal_mask(warpsan, tmp_path):
    for command in (["ls", "/proc/self/fd"], ["grep", "-E", "Sig(Blk|Ign)", "/proc/self/status"]):
        assert warpsan(*command).stdout == run_command(command, tmp_path).stdout


def end_by_signal(tmp_path, number, *command):
    """Signals the launcher once the probe has said its id. Gives the launcher's exit status."""
    with subprocess.Popen(
        [WARPSAN, "--json", "report.json", *command],
        cwd=tmp_path,
        env={**os.environ, "TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as launcher:
        probe = os.pidfd_open(int(launcher.stdout.readline()))
        launcher.send_signal(number)
        status = launcher.wait(SECONDS)
    assert select.select([probe], [], [], SECONDS)[0], "the program is still running"
    os.close(probe)
    assert [path.name for path in tmp_path.iterdir()] == ["report.json"]
    segments = [line.split() for line in Path("/proc/sysvipc/shm").read_text().splitlines()]
    assert str(launcher.pid) not in [segment[4] for segment in segments]
    return status


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_signal_is_forwarded_and_the_report_written(tmp_path, number):
    assert end_by_signal(tmp_path, number, PROBE, "race=1", "pid", FOREVER) == FOUND
    report = json.loads((tmp_path / "report.json").read_text())
    assert (len(report["findings"]), report["runs"][0]["signal"]) == (1, number)


def test_termination_reaches_a_scripts_children(tmp_path):
    script = ["sh", "-c", f'"$0" launch=k pid {FOREVER}; true', PROBE]
    assert end_by_signal(tmp_path, signal.SIGTERM, *script) == -signal.SIGTERM


def test_killed_launcher_takes_the_program_along(tmp_path):
    assert end_by_signal(tmp_path, signal.SIGKILL, PROBE, "use", "pid", FOREVER) == -signal.SIGKILL


def test_control_c_on_a_terminal():
    launcher, terminal = pty.fork()
    if launcher == 0:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.execv(WARPSAN, [WARPSAN, PROBE, "race=1", "say=ready", FOREVER])
    seen = b""
    while b"ready" not in seen:
        seen += os.read(terminal, 4096)
    os.write(terminal, b"\x03")
    while b"1 finding;" not in seen:
        seen += os.read(terminal, 4096)
    assert os.waitstatus_to_exitcode(os.waitpid(launcher, 0)[1]) == FOUND
    os.close(terminal)
