"""warpsan inside other tools, and installed."""

import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from cases import case_named
from harness import BUILD, CANNOT_CHECK, CASES, FOUND, ROOT, WARPSAN, nvcc, run_command

BUG = case_named("two_dynamic_shared_arrays")


def must_run(*command, cwd=None):
    subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.DEVNULL)


def test_ctest_memcheck(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.18)\nproject(example NONE)\ninclude(CTest)\n"
        f'add_test(NAME buggy COMMAND "{BUG.build()}")\n'
        f'add_test(NAME fixed COMMAND "{BUG.build("-DFIXED")}")\n'
    )
    settings = ["TYPE=CudaSanitizer", f"COMMAND={WARPSAN}", "COMMAND_OPTIONS=--leaks"]
    must_run("cmake", "-GNinja", ".", *(f"-DMEMORYCHECK_{s}" for s in settings), cwd=tmp_path)
    run = run_command(["ctest", "-T", "memcheck"], tmp_path)
    assert run.status != 0
    assert re.search(r"buggy \.+\*\*\*Failed", run.stdout), run.stdout
    assert re.search(r"fixed \.+ +Passed", run.stdout), run.stdout
    assert "Found shared-alias - 1" in run.stdout


@pytest.mark.skipif(not shutil.which("mpirun"), reason="no mpirun; scripts/setup mpi installs it")
def test_mpirun(warpsan, tmp_path):
    permissions = {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
    }
    # With status 0 neither rank is ended early on account of the other.
    rank = [WARPSAN, "--error-exitcode=0", "--json=rank-%p.json", BUG.build()]
    ranks = run_command(["mpirun", "-n", "2", *rank], tmp_path, permissions)
    assert "(rank 0)" in ranks.stderr
    assert "(rank 1)" in ranks.stderr
    merged = warpsan("report", *tmp_path.glob("rank-*.json"))
    BUG.assert_explained(merged)
    assert sorted(process["rank"] for process in merged.findings[0]["processes"]) == [0, 1]


def install(folder):
    must_run("cmake", "--install", BUILD, "--prefix", folder / "prefix")
    return folder / "prefix"


def unpack_tarball(folder):
    must_run("cpack", "-B", folder, cwd=BUILD)
    (tarball,) = folder.glob("warpsan-*.tar.gz")
    with tarfile.open(tarball) as archive:
        top = archive.getnames()[0].split("/")[0]
    must_run("tar", "-xf", tarball, cwd=folder)
    return folder / top


@pytest.mark.parametrize("package", [install, unpack_tarball])
def test_package_works_wherever_it_is_moved(package, tmp_path):
    home = package(tmp_path).rename(tmp_path / "my tools é")
    assert ".TH WARPSAN 1" in (home / "share/man/man1/warpsan.1").read_text()
    link = tmp_path / "warpsan"
    link.symlink_to(home / "bin" / "warpsan")
    report = tmp_path / "report.json"
    for flags in ([], ["-cudart=shared"]):
        command = [link, "--json", report, BUG.build(*flags)]
        run = run_command(command, tmp_path, {"LD_DEBUG": "files"}, report)
        BUG.assert_explained(run)
        assert f"{home}/lib/warpsan" in run.stderr
        assert f"{BUILD}/lib" not in run.stderr
    capture = ROOT / "tests" / "e2e" / "golden" / "version_1.capture"
    assert run_command([link, "replay", capture], tmp_path).status == FOUND


def test_command_without_its_libraries(tmp_path):
    run = run_command([shutil.copy(WARPSAN, tmp_path), "true"], tmp_path)
    assert run.status == CANNOT_CHECK
    assert "keep bin/ and lib/ together" in run.stderr


def test_checked_process_gets_none_of_the_launchers_libraries(tmp_path):
    libraries = list((BUILD / "lib" / "warpsan").glob("*.so*"))
    assert libraries
    for library in libraries:
        needed = run_command(["readelf", "--dynamic", library], tmp_path).stdout
        assert not re.search("libdw|libjansson|libzstd|liblz4", needed), library
        exported = run_command(["nm", "--dynamic", "--defined-only", library], tmp_path).stdout
        assert not re.search(" (ZSTD|LZ4|elf|json|cplus|report|arena)_", exported), library


def test_github_actions_example(tmp_path):
    workflow = (ROOT / "docs" / "github-actions.yml").read_text()
    script = re.search(r"Check the program\n +run: \|\n((?: {10}.*\n)+)", workflow)[1]
    shutil.copy(BUG.path, tmp_path / "app.cu")
    shutil.copy(CASES / "check.h", tmp_path)
    tools = f'PATH="{WARPSAN.parent}:{Path(nvcc()).parent}:$PATH"\n'
    run = run_command(["bash", "-ec", tools + script], tmp_path)
    assert run.status == FOUND, run.stderr
    assert '"uri": "app.cu"' in (tmp_path / "warpsan.sarif").read_text()
    assert "shared-alias" in (tmp_path / "warpsan.html").read_text()
