"""CUDA calls and textures behave as on a Hopper GPU: see tests/hardware/README.md."""

import sys

from harness import ROOT, compile_with_driver

HARDWARE = ROOT / "tests" / "hardware"


def attributes(*numbers: int) -> list[str]:
    return [f"attribute {number}" for number in numbers]


# Each starts the label of a line where the CPU engine answers otherwise, on purpose.
DIFFERENCES = {
    "the card's memory, cache and place on the bus": [
        *attributes(32, 33, 34, 36, 37, 38, 108, 139, 140),
        "is.l2CacheSize",
        "limit 6",
    ],
    "features that the engine does not have, and does not claim": [
        *attributes(96, 103, 110, 112, 113, 114, 116, 117, 118, 119, 121, 124, 125, 126, 128, 129),
        *attributes(141, 142, 144, 145),
        "limit 7",
    ],
    "a kernel's body is parsed when it is first used": [
        r'cuModuleLoadData(&module, ".version 8.0\n.target sm_90\n.address_size 64\n.entry k() {'
    ],
}


def test_calls_answer_as_on_the_gpu(warpsan):
    answers = warpsan(compile_with_driver(HARDWARE / "api.cu")).stdout.splitlines()
    recorded = (HARDWARE / "results" / "api.txt").read_text().splitlines()
    different = [
        (right.split("\t")[-1], f"{answer!r} is not {right!r}")
        for answer, right in zip(answers, recorded, strict=True)
        if answer != right
    ]
    excused = tuple(label for labels in DIFFERENCES.values() for label in labels)
    unexpected = [
        complaint
        for label, complaint in different
        if label not in excused and not (label.startswith("cu") and label.startswith(excused))
    ]
    assert unexpected == []
    assert len(different) == len(excused)


def test_textures_and_surfaces_agree_with_the_gpu(warpsan):
    run = warpsan(sys.executable, HARDWARE / "textures.py")
    count = len((HARDWARE / "results" / "textures.txt").read_text().splitlines()) - 1
    assert run.stdout == f"{count} of {count} cases are right\n"
    run.assert_clean()
