"""The pieces of a pool that NVTX annotations declare are objects of their own."""

import pytest
from harness import PROGRAMS, compile_cuda


@pytest.fixture(scope="module")
def program():
    return compile_cuda(PROGRAMS / "pools.cu")


@pytest.mark.parametrize(
    ("mode", "kind", "phrase"),
    [
        ("overrun", "out-of-bounds", "just past the end of a 50-byte piece of a memory pool"),
        ("underrun", "out-of-bounds", "a part of a memory pool that is not handed out"),
        ("unassigned", "out-of-bounds", "a part of a memory pool that is not handed out"),
        ("shrunk", "out-of-bounds", "just past the end of a 49-byte piece"),
        ("nested", "out-of-bounds", "just past the end of a 20-byte piece"),
        ("freed", "use-after-free", "a 50-byte piece of a memory pool that was freed"),
        ("reset", "use-after-free", "a 50-byte piece of a memory pool that was freed"),
    ],
)
def test_fault_in_a_pool(program, warpsan, mode, kind, phrase):
    run = warpsan("--capture=.", program, mode)
    assert run.kinds == [kind]
    assert phrase in run.findings[0]["message"]
    assert phrase in warpsan("replay", "fill-1.capture").findings[0]["message"]


def test_history_of_a_piece(program, warpsan):
    [finding] = warpsan(program, "freed").findings
    callers = {site["role"]: str(site["stack"]) for site in finding["sites"]}
    assert "'give_back'" in callers["freed"]
    assert "'take'" in callers["allocated"]


def test_correct_use(program, warpsan):
    warpsan("--leaks", program, "clean").assert_clean()
