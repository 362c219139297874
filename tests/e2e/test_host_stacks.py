"""Host stacks of real programs hold the user's frames and no others."""

import pytest
from cases import case_named
from harness import PROGRAMS, compile_cuda, marked_lines

STYLES = PROGRAMS / "launch_styles.cu"


def stack_of(finding, role):
    site = next(site for site in finding["sites"] if site["role"] == role)
    return [(frame["function"], frame["line"]) for frame in site["stack"]]


@pytest.mark.parametrize("optimization", ["-O0", "-O3"])
@pytest.mark.parametrize("lineinfo", [True, False])
def test_launch_has_no_generated_frames(warpsan, optimization, lineinfo):
    program = compile_cuda(STYLES, "--extended-lambda", optimization, lineinfo=lineinfo)
    for style in range(5):
        (finding,) = warpsan(program, style).findings
        (line,) = marked_lines(STYLES, f"// style {style}")
        assert stack_of(finding, "launched") == [("main", line if lineinfo else None)]
    (finding,) = warpsan(program, 5).findings
    for role, mark in (("allocated", "allocates"), ("launched", "launches")):
        (line,) = marked_lines(STYLES, f"// namesake {mark}")
        assert stack_of(finding, role)[0] == ("Matrix::plain", line if lineinfo else None)


def test_host_fault_starts_at_the_faulting_line(warpsan):
    case = case_named("devptr_host_reads_result")
    (finding,) = warpsan(case.build()).findings
    assert finding["sites"][0]["stack"][0]["line"] in marked_lines(case.path)
    assert [function for function, _ in stack_of(finding, "allocated")] == ["main"]
