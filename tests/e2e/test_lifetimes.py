"""Contexts, graphs and memory last as long as CUDA's manuals say, and end without a crash."""

import pytest
from harness import FOUND, PROGRAMS, compile_with_driver


@pytest.fixture
def run_group(warpsan):
    def run(group):
        program = compile_with_driver(PROGRAMS / "lifetimes.cu")
        done = warpsan("--leaks", "--devices=2", program, group)
        assert done.stdout == "done\n", done.stderr
        return done

    return run


@pytest.mark.parametrize(
    "group",
    [
        "runtime_keeps_the_primary_context",
        "pool_memory_outlives_a_reset",
        "reset_in_another_context_spares_the_primary_one",
        "library_kernel_takes_the_context_of_its_stream",
        "reset_beside_a_busy_thread",
        "reset_beside_a_loop",
        "graph_goes_beside_its_loop",
        "stream_goes_beside_its_loop",
        "thread_is_cancelled_in_a_wait",
        "box_between_devices_is_ordered_with_both",
    ],
)
def test_no_finding(run_group, group):
    run = run_group(group)
    run.assert_clean()
    assert run.report["notices"] == []


@pytest.mark.parametrize(
    ("group", "words"),
    [
        ("failed_query_orders_nothing", "in another stream"),
        ("error_shows_that_the_work_is_over", "trap"),
        ("child_graph_keeps_its_shape", "another shape"),
        ("memory_node_cannot_change", "allocates or frees"),
        ("graph_goes_while_its_child_is_captured", "still being captured"),
        ("reference_is_released_after_it_moved", "a count of 1"),
        ("refused_calls_neither_allocate_nor_free", "cudaFreeAsync uses the default stream"),
        ("registered_memory_must_be_writable", "cannot write"),
        ("kernel_writes_memory_registered_for_reading", "may only read"),
        ("attribute_is_set_for_one_device", "65536 bytes of dynamic shared memory"),
        ("attribute_has_no_place", "null pointer"),
        ("arguments_are_given_twice", "both as an array"),
    ],
)
def test_one_finding(run_group, group, words):
    run = run_group(group)
    assert (run.status, len(run.findings)) == (FOUND, 1), run.stderr
    assert words in run.findings[0]["message"]


def test_a_race_that_cannot_be_looked_for_is_not_passed_over_in_silence(run_group):
    run = run_group("race_with_work_from_before_the_second_stream")
    assert "before the first non-blocking stream" in run.words
