"""pip install from a git URL, used outside the checkout with the sources gone."""

import re
import shlex
import shutil
import subprocess
import sys

from cases import case_named
from harness import BUILD, FOUND, ROOT, run_command
from installed import needs_clients

# The engine takes minutes to compile, so its objects come from the build that is being tested.
COMPILER_LAUNCHER = """#!/bin/bash
object=$(sed -n 's/.* -o \\(CMakeFiles\\/cpu_[^ ]*\\).*/\\1/p' <<<"$*")
[[ -f {build}/$object ]] && exec cp {build}/"$object" "$object"
exec "$@" -O0
"""


def must_run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def make_repository(folder):
    def left_out(parent, names):
        return [name for name in names if parent == str(ROOT) and name.startswith((".", "build"))]

    shutil.copytree(ROOT, folder, ignore=left_out)
    must_run("git", "init", cwd=folder)
    must_run("git", "add", ".", cwd=folder)
    must_run("git", "-c", "user.name=t", "-c", "user.email=t@t", "commit", "-m", "t", cwd=folder)


@needs_clients  # it downloads too
def test_wheel_gives_the_command_and_the_plugin(tmp_path):
    source, environment, launcher = tmp_path / "source", tmp_path / "my venv", tmp_path / "compile"
    make_repository(source)
    launcher.write_text(COMPILER_LAUNCHER.format(build=shlex.quote(str(BUILD))))
    launcher.chmod(0o755)
    must_run(sys.executable, "-m", "venv", environment)
    tools = environment / "bin"
    (levels,) = re.findall(
        r"^WARPSAN_LEVELS:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M
    )
    defines = [f"CMAKE_C_COMPILER_LAUNCHER={launcher}", f"WARPSAN_LEVELS={levels}"]
    settings = [f"--config-settings=cmake.define.{define}" for define in defines]
    must_run(tools / "pip", "install", *settings, f"git+{source.as_uri()}", "pytest")
    shutil.rmtree(source)

    bug, report = case_named("two_dynamic_shared_arrays"), tmp_path / "report.json"
    command = [tools / "warpsan", "--json", report, bug.build()]
    run = run_command(command, tmp_path, {"LD_DEBUG": "files"}, report)
    bug.assert_explained(run)
    assert f"{environment}/lib/warpsan" in run.stderr
    assert f"{BUILD}/lib" not in run.stderr
    capture = ROOT / "tests" / "e2e" / "golden" / "version_1.capture"
    assert run_command([tools / "warpsan", "replay", capture], tmp_path).status == FOUND

    shutil.copy(ROOT / "tests/e2e/clients/programs/with_ctypes.py", tmp_path)
    (tmp_path / "test_one.py").write_text("import with_ctypes\ndef test(): with_ctypes.fill(9)")
    run = run_command([tools / "warpsan", tools / "pytest", "test_one.py"], tmp_path)
    assert run.status == FOUND
    assert "plugins: warpsan" in run.stdout
    assert "1 failed" in run.stdout
