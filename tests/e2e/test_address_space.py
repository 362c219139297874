"""Processes in which the usual region of device addresses cannot be reserved."""

import pytest
from cases import case_named
from harness import CANNOT_CHECK, FOUND, PROGRAMS, compile_cuda

CRAMPED = PROGRAMS / "cramped.cu"
USES = {
    "far_overrun": "out-of-bounds",
    "managed_overrun": "out-of-bounds",
    "managed_copy_overrun": "out-of-bounds",
    "managed_freed": "use-after-free",
    "host_reads_device": "device-pointer-on-host",
    "host_reads_freed": "use-after-free",
    "host_reads_early": "stream-race",
}


def limited(limit):
    return ["--jobs=2", "sh", "-c", f'ulimit {limit} && exec "$@"', "sh"]


SITUATIONS = {
    "2 GiB of addresses": lambda use: [*limited("-v 2097152"), compile_cuda(CRAMPED), use],
    "the largest stack": lambda use: [*limited('-s "$(ulimit -Hs)"'), compile_cuda(CRAMPED), use],
    "crowded": lambda use: [compile_cuda(CRAMPED), use, 25],
}


@pytest.mark.parametrize("situation", SITUATIONS)
def test_correct_program(warpsan, situation):
    warpsan(*SITUATIONS[situation]("fine")).assert_clean()


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("situation", SITUATIONS)
def test_fault(warpsan, situation, use):
    run = warpsan(*SITUATIONS[situation](use))
    assert (run.status, run.kinds) == (FOUND, [USES[use]]), run.stderr
    assert "400-byte" in run.words


def test_a_cut_pointer_is_explained_under_a_limit(warpsan):
    case = case_named("pointer_masked_by_compiler")
    case.assert_explained(warpsan(*limited("-v 1048576"), case.build()))


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_program_with_a_host_sanitizer(warpsan, sanitizer):
    program = compile_cuda(CRAMPED, f"-Xcompiler=-fsanitize={sanitizer}")
    run = warpsan(program, "fine")
    if "unexpected memory mapping" in run.stderr:
        pytest.skip("this compiler's sanitizer does not run on this kernel")
    run.assert_clean()
    for use in ["far_overrun", "managed_freed", "host_reads_early"]:
        assert warpsan("env", program, use).kinds == [USES[use]]


def test_thread_with_a_small_stack(warpsan):
    warpsan(compile_cuda(CRAMPED), "small_stack").assert_clean()


def test_no_room_at_all(warpsan):
    run = warpsan(compile_cuda(CRAMPED), "fine", 8)
    assert (run.status, run.kinds) == (CANNOT_CHECK, [])
    assert "no room for device addresses" in run.words
    assert "cudaErrorMemoryAllocation" in run.stderr
