"""The examples of docs/findings.md give the reports that it shows."""

import hashlib
import re

import pytest
from harness import CACHE, CASES, FOUND, ROOT, compile_text, normalize

PAGE = ROOT / "docs" / "findings.md"
SECTION = re.compile(r"^## ([a-z-]+)\n.*?```cuda\n(.*?)```\n\n```text\n(.*?)```", re.M | re.S)
EXAMPLES = {kind: source for kind, source, _ in SECTION.findall(PAGE.read_text())}


@pytest.fixture(scope="module")
def program():
    """One build holds them all, each in a file and namespace of its own."""
    digest = hashlib.sha256(repr(EXAMPLES).encode()).hexdigest()[:20]
    text, calls = "#include <cassert>\n#include <cstring>\n", ""
    for number, (kind, source) in enumerate(EXAMPLES.items()):
        path = CACHE / "sources" / digest / kind / "example.cu"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(source.replace("int main()", "void main()"))
        text += f'namespace example{number} {{\n#include "{path}"\n}}\n'
        calls += f'if (!strcmp(words[1], "{kind}")) example{number}::main();\n'
    return compile_text("examples.cu", f"{text}int main(int, char **words) {{\n{calls}}}\n")


def as_if_alone(text):
    text = re.sub(r"\b0x(?=0000ffff|ffffffff\b)", "0X", text)  # masks are no addresses
    report = re.search(r"^error\[.*?\n(?=\n|warpsan:)", normalize(text), re.M | re.S)[0]
    report = report.replace("0X", "0x")
    report = re.sub(r"example\d+::|, (called )?from examples\.cu:\d+ in main", "", report)
    return re.sub(r"^.*examples\.cu.*\n", "", report, flags=re.M)


def test_every_kind_has_a_section():
    table = (CASES / "README.md").read_text().split("## Kinds")[1]
    assert list(EXAMPLES) == re.findall(r"^\| `([a-z-]+)` \|", table, re.M)
    header = (ROOT / "src" / "report" / "finding.h").read_text()
    assert set(EXAMPLES) == set(re.findall(r'KIND\(\w+, "(.*?)"\)', header))


@pytest.mark.parametrize("kind", EXAMPLES)
def test_example_gives_its_report(warpsan, program, request, kind):
    run = warpsan("--jobs=1", *["--leaks"] * (kind == "leak"), program, kind)
    assert (run.status, run.kinds) == (FOUND, [kind]), run.stderr
    page, report = PAGE.read_text(), as_if_alone(run.stderr)
    section = next(found for found in SECTION.finditer(page) if found[1] == kind)
    if request.config.getoption("--update-golden"):
        PAGE.write_text(page[: section.start(3)] + report + page[section.end(3) :])
    else:
        assert report == section[3]
