"""Memory faults and undefined values in many shapes, and the switches for those checks."""

import re

import pytest
from cases import PADDED_LOADS
from harness import CANNOT_CHECK, FOUND, PROGRAMS, compile_cuda, lines_ending_in, lines_named

SHAPES = PROGRAMS / "memory_shapes.cu"
BUILDS = pytest.mark.parametrize("flags", [(), ("-G",)], ids=["optimized", "debug"])


@BUILDS
@pytest.mark.parametrize(
    ("shape", "kind", "says"),
    [
        ("null_argument", "wild-pointer", "null pointer"),
        ("null_loaded", "wild-pointer", "null pointer"),
        ("far_global", "out-of-bounds", "past the end of a 256-byte allocation"),
        ("far_shared", "out-of-bounds", "shared array `cells`"),
        ("before_shared", "out-of-bounds", "4 bytes before the 256-byte shared array `cells`"),
        ("past_variable", "out-of-bounds", "just past the end of the 64-byte device variable"),
        ("past_heap_block", "out-of-bounds", "a 40-byte allocation on the device heap"),
        ("heap_freed_twice", "invalid-free", "freed a second time"),
        ("misaligned_shared", "misaligned", "no multiple of 8"),
        ("misaligned_atomic", "misaligned", "8-byte atomic update"),
        ("write_to_constant", "wild-pointer", "which kernels may only read"),
        ("neighbours_local", "use-after-scope", "of another thread"),
        ("neighbours_local", "use-after-scope", "an address in local memory"),
        ("earlier_shared", "use-after-scope", "shared memory of another block"),
        ("undefined_index", "uninitialized", "is used in an address"),
        ("undefined_branch", "uninitialized", "decides a branch"),
        ("undefined_counter", "uninitialized", "shared array `count`"),
        ("undefined_local", "uninitialized", "never-written local memory"),
        ("undefined_travels", "uninitialized", "of a 256-byte allocation"),
        ("undefined_half_of_word", "uninitialized", "result that is stored"),
        ("undefined_printed", "uninitialized", "is printed"),
        ("undefined_byte_shifted_out", "uninitialized", "result that is stored"),
        ("undefined_half_of_pair", "uninitialized", "result that is stored"),
        ("undefined_order", "uninitialized", "decides a branch"),
        ("undefined_size", "uninitialized", "passed to the runtime"),
        ("undefined_swapped_in", "uninitialized", "goes into an atomic update"),
        ("undefined_beside_swap", "uninitialized", "result that is stored"),
        ("index_wraps", "out-of-bounds", "the index is -1 in unsigned 32-bit arithmetic"),
        ("heap_is_full", "wild-pointer", "raise cudaLimitMallocHeapSize"),
        ("atomic_on_local", "wild-pointer", "atomic update of a local variable"),
        ("endless_recursion", "trap", "overflows a thread's stack"),
    ],
)
def test_fault(warpsan, flags, shape, kind, says):
    run = warpsan(compile_cuda(SHAPES, *flags), shape)
    assert (run.status, run.kinds) == (FOUND, [kind]), run.stderr
    assert lines_ending_in(SHAPES, shape) <= lines_named(run.findings[0], SHAPES.name), run.stderr
    assert says in run.words


@BUILDS
@pytest.mark.parametrize("shape", sorted(set(re.findall(r"\bfine_\w+", SHAPES.read_text()))))
def test_no_false_alarm(warpsan, flags, shape):
    warpsan(compile_cuda(SHAPES, *flags), shape).assert_clean()


@pytest.mark.parametrize(
    ("way", "says"),
    [
        ("symbol", "cudaGetSymbolAddress"),
        ("virtual", "an object with virtual functions"),
        ("lambda", "capture *this"),
    ],
)
def test_hidden_host_pointer_is_explained(warpsan, way, says):
    run = warpsan(compile_cuda(PROGRAMS / "hidden_host_pointers.cu", "--extended-lambda"), way)
    assert run.kinds == ["host-pointer"], run.stderr
    assert says in run.words


def test_undefined_values_pass_without_their_check(warpsan):
    for shape in ["undefined_branch", "undefined_counter", "undefined_local"]:
        warpsan("--checks=race,sync", compile_cuda(SHAPES), shape).assert_clean()


def test_instructions_are_counted_for_each_thread(warpsan):
    run = warpsan("--count-instructions", compile_cuda(SHAPES), "fine_selected_away")
    run.assert_clean()
    count = int(re.search(r"ran (\d+) thread-instructions", run.stderr)[1])
    assert count % 64 == 0
    assert 5 <= count // 64 <= 30


@pytest.mark.parametrize(("bug", "kinds"), PADDED_LOADS.items())
def test_only_the_padding_of_a_load_is_excused(warpsan, bug, kinds):
    run = warpsan(compile_cuda(PROGRAMS / "padded_loads.cu"), bug)
    assert (run.kinds, run.status) == (kinds, FOUND if kinds else 0), run.stderr


def test_function_pointer_means_nothing_in_another_module(warpsan):
    sources = PROGRAMS / "two_modules.cu", PROGRAMS / "second_module.cu"
    own = warpsan(compile_cuda(*sources), "second")
    assert (own.status, own.stdout) == (0, "cudaSuccess 42\n"), own.stderr
    foreign = warpsan(compile_cuda(*sources), "first")
    assert (foreign.status, foreign.kinds) == (CANNOT_CHECK, []), foreign.stderr
    assert "link their files with -rdc=true" in foreign.words
    linked = warpsan(compile_cuda(*sources, "-rdc=true"), "first")
    assert (linked.status, linked.stdout) == (0, "cudaSuccess 21\n"), linked.stderr


def test_overrun_by_joined_reads_is_told_in_elements(warpsan):
    run = warpsan(compile_cuda(PROGRAMS / "padded_loads.cu"), "too_short")
    assert "elements 0 to 2 of 2, if elements have 4 bytes" in run.words
