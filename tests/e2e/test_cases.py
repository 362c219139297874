"""Every bug under tests/cases is explained, and every correct program passes."""

import pytest
from cases import assert_passes, cases_in

ALL = cases_in(".")


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


@each([case for case in ALL if case.kinds])
def test_bug_is_explained(warpsan, case):
    case.assert_explained(warpsan(*case.options, case.build()))


@each([case for case in ALL if case.kinds])
def test_fix_passes(warpsan, case):
    assert_passes(warpsan("--leaks", case.build("-DFIXED")))


@each([case for case in ALL if not case.kinds])
def test_correct_program_passes(warpsan, case):
    assert_passes(warpsan("--leaks", case.build()))


@each(cases_in("founding"))
@pytest.mark.parametrize("flag", ["-cudart=shared", "-G"])
def test_founding_bug_in_other_builds(warpsan, case, flag):
    case.assert_explained(warpsan(case.build(flag)))
    assert_passes(warpsan("--leaks", case.build(flag, "-DFIXED")))


@each(cases_in("founding"))
def test_founding_bug_without_line_information(warpsan, case):
    run = warpsan(case.build(lineinfo=False))
    finding = next((finding for finding in run.findings if finding["kind"] in case.kinds), None)
    assert finding, run.stderr
    site = finding["sites"][0]
    assert f"PTX line {site['ptx_line']}" in run.stderr
    assert site["ptx"].split()[0] in run.stderr
    assert run.stderr.count("compile with -lineinfo") == 1
