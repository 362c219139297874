"""What the first release offered still works, and what it saved still opens (see released/)."""

import json
import re
import subprocess

import pytest
from harness import BUILD, FOUND, PROBE, ROOT, compile_cuda, nvcc_version

RELEASED = ROOT / "tests" / "e2e" / "released"
LIBRARIES = BUILD / "lib" / "warpsan"
SAVED = json.loads((RELEASED / "report.json").read_text())

# The run that saved report.json. It leaves no field of a report out.
OPTIONS = ["--jobs=1", "--keep-going", "--report-api-errors=no", "--kernel-name=gather"]
SCRIPT = (
    "./app; ./probe begin=trap site=trap frame=inner:1:/usr/include/a.h show-ptx site-note=here "
    "history=launched send drop=race unsupported=cuBLAS; kill -9 $$"
)


def listed(name):
    lines = (RELEASED / name).read_text().splitlines()
    return [line for line in lines if not line.startswith("#")]


def fields(value, path=""):
    """Such as `.findings[].count int`."""
    if isinstance(value, dict):
        return {field for key in value for field in fields(value[key], f"{path}.{key}")}
    if isinstance(value, list):
        return {field for item in value for field in fields(item, f"{path}[]")}
    return set() if value is None else {f"{path} {type(value).__name__}"}


def places(findings):
    return sorted(
        (finding["kind"], finding.get("subject", {}).get("size"), site["stack"][0]["line"])
        for finding in findings
        for site in finding["sites"][:1]
    )


@pytest.fixture
def app(tmp_path):
    (tmp_path / "app").symlink_to(compile_cuda(RELEASED / "app.cu"))
    return "./app"


def test_options(warpsan):
    for line in listed("options.txt"):
        run = warpsan(*line.split(), "--version")
        assert (run.status, run.stderr) == (0, ""), line


def test_kinds(warpsan, tmp_path):
    """A suppression file may name only the kinds that there are."""
    (tmp_path / "all.supp").write_text("\n".join(listed("kinds.txt")))
    assert warpsan("--suppressions=all.supp", "true").status == 0


def test_json_fields(warpsan, app, tmp_path):
    subprocess.run(["strip", "-o", tmp_path / "probe", PROBE], check=True)
    environment = {"PMI_RANK": "1"}
    run = warpsan(*OPTIONS, "--capture=.", "sh", "-c", SCRIPT, env=environment)
    present = fields(run.report) | fields(warpsan("true").report)
    assert set(listed("fields.txt")) - present == set()


def exported(library):
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    return set(re.findall(r" (\w+)(?:@.*)?$", symbols, re.MULTILINE))


def test_exported_functions():
    if int(re.search(r"release (\d+)", nvcc_version())[1]) < 13:
        pytest.skip("the names come from CUDA's headers, and the list from those of CUDA 13")
    names = {line.split()[0] for line in listed("functions.txt")}
    driver = {name for name in names if re.match("cu[A-Z]", name)}
    drivers = list(LIBRARIES.glob("*/libcuda.so.1"))
    assert len(drivers) > 1
    for library in drivers:
        assert driver - exported(library) == set(), library
    for version in ("11.0", "12", "13"):
        assert names - driver - exported(LIBRARIES / f"libcudart.so.{version}") == set(), version


def test_calls_that_worked_are_still_supported():
    """scripts/support makes the page's table from the code."""
    supported = set(re.findall(r"`(cu\w+)`", (ROOT / "docs" / "support.md").read_text()))
    working = {line.split()[0] for line in listed("functions.txt") if line.endswith(" works")}
    assert working
    assert working - supported == set()


def test_saved_report(warpsan, tmp_path):
    run = warpsan("report", "--sarif=a.sarif", "--html=a.html", RELEASED / "report.json")
    assert run.status == FOUND
    assert {key: run.report[key] for key in SAVED} == {**SAVED, "version": run.report["version"]}
    for finding in SAVED["findings"]:
        for text in (finding["message"], finding["help"], *finding["notes"]):
            assert text in run.words
    count = len(SAVED["findings"]) + len(SAVED["suppressed"])
    assert len(json.loads((tmp_path / "a.sarif").read_text())["runs"][0]["results"]) == count
    assert (tmp_path / "a.html").read_text().count("<section") == count


def test_saved_suppressions(warpsan, app):
    run = warpsan("--keep-going", "--suppressions", RELEASED / "app.supp", app)
    run.assert_clean()
    assert "matched nothing" not in run.stderr


# The hash depends on where the source is.
STATIC_HASH = r"(?<=__)[0-9a-f]{8}(?=_11_separate_cu)"


@pytest.fixture
def separate():
    return compile_cuda(RELEASED / "separate.cu", "-rdc=true")


def with_hash_of(program, text):
    found = re.search(STATIC_HASH, program.read_text(errors="replace"))
    return re.sub(STATIC_HASH, found[0], text)


def test_saved_suppressions_of_static_kernels(warpsan, separate, tmp_path):
    text = (RELEASED / "separate.supp").read_text()
    (tmp_path / "known.supp").write_text(with_hash_of(separate, text))
    run = warpsan("--keep-going", "--suppressions=known.supp", separate)
    run.assert_clean()
    assert len(run.report["suppressed"]) == text.count("source=separate.cu")
    assert "matched nothing" not in run.stderr


@pytest.mark.parametrize(
    "condition",
    ["kernel=__nv_static_*4fill*", "function=*_Z4fillIiEvPT_", "kernel=fill", "function=fill<int>"],
)
def test_both_spellings_match_in_runs_and_saved_reports(warpsan, separate, tmp_path, condition):
    (tmp_path / "one.supp").write_text(f"out-of-bounds {condition}")
    for command in (["--keep-going", separate], ["report", RELEASED / "separate.json"]):
        run = warpsan(*command[:-1], "--suppressions=one.supp", command[-1])
        assert places(run.report["suppressed"]) == [("out-of-bounds", 4, 6)], run.stderr


def test_filter_by_the_name_that_a_saved_report_shows(warpsan, separate):
    saved = json.loads((RELEASED / "separate.json").read_text())
    name = with_hash_of(separate, saved["findings"][-1]["kernel"])
    run = warpsan("--keep-going", f"--kernel-name=kne={name}", separate)
    assert run.report["launches"] == {"checked": 1, "unchecked": 3}


@pytest.mark.parametrize(("name", "without"), [("whole", None), ("shrunk", "race")])
def test_saved_capture(warpsan, name, without):
    run = warpsan("replay", "--jobs=1", RELEASED / f"{name}.capture")
    assert (run.status, run.stdout) == (FOUND, "4 5 7 11 13\n")
    expected = [f for f in SAVED["findings"] if f["kernel"] == "gather" and f["kind"] != without]
    assert places(run.findings) == places(expected)
