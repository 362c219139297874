"""What --strict and --seed add, and that reports of races and waits name the right remedy."""

import pytest
from cases import assert_passes, case_named, cases_in
from guarded_reads import assert_guards_are_heeded
from harness import PROGRAMS, compile_cuda
from partial_reads import assert_only_used_bytes_count

SEEDS = range(10)


@pytest.fixture(scope="module")
def subtle():
    return compile_cuda(PROGRAMS / "subtle_races.cu")


@pytest.mark.parametrize(
    ("kernel", "words"),
    [
        ("same_value", "both store the same value"),
        ("no_acquire", "does not acquire it"),
        ("fence_before_barrier", "before setting the flag"),
        ("unused_load", "races with a write"),
        ("one_reads_the_second_field", "races with a"),
        ("seeds_swap", "only against other atomics"),
        ("volatile_lanes", "__syncwarp()"),
    ],
)
def test_only_strict_reports(warpsan, subtle, kernel, words):
    assert_passes(warpsan(subtle, kernel))
    run = warpsan("--strict", "--jobs=1", subtle, kernel)
    assert set(run.kinds) == {"race"}
    assert words in " ".join(run.stderr.split())


@pytest.mark.parametrize(
    "kernel",
    [
        "same_increment",
        "different_values",
        "no_fence_at_all",
        "seeds_swap_and_is_kept",
        "exited_warp_outside_barrier",
        "exited_lanes_outside_mask",
        "two_loads_decide_together",
        "two_fields_decide_together",
        "two_read_the_second_field",
        "gap_follows_a_real_read",
        "writes_what_other_clusters_read",
    ],
)
def test_always_reported(warpsan, subtle, kernel):
    assert set(warpsan(subtle, kernel).kinds) == {"race"}
    assert set(warpsan("--jobs=1", subtle, kernel).kinds) == {"race"}


@pytest.mark.parametrize("kernel", ["producer_arrives_and_exits", "polls_again_before_others_read"])
def test_never_reported(warpsan, subtle, kernel):
    assert_passes(warpsan("--strict", subtle, kernel))


@pytest.mark.parametrize("seed", range(3))
def test_read_races_only_where_its_condition_holds(warpsan, seed):
    assert_guards_are_heeded(warpsan, seed)


@pytest.mark.parametrize("seed", range(3))
def test_gaps_in_a_vector_load_do_not_count(warpsan, seed):
    assert_only_used_bytes_count(warpsan, seed)


@pytest.mark.parametrize("pair", ["gap", "tail", "condition", "swap"])
def test_only_used_reads_race_between_streams(warpsan, pair):
    program = compile_cuda(PROGRAMS / "harmless_streams.cu")
    assert_passes(warpsan(program, pair))
    assert warpsan(program, pair, "races").kinds == ["stream-race"]
    assert "stream-race" in warpsan("--strict", program, pair).kinds


@pytest.mark.parametrize("kernel", ["order_of_blocks", "order_of_warps", "order_of_lanes"])
def test_seed_finds_race_behind_an_order(warpsan, subtle, kernel):
    runs = {seed: warpsan("--jobs=1", f"--seed={seed}", subtle, kernel) for seed in SEEDS}
    assert {tuple(run.kinds) for run in runs.values()} == {(), ("race",)}
    seed, run = next((seed, run) for seed, run in runs.items() if run.kinds)
    assert warpsan("--jobs=1", f"--seed={seed}", subtle, kernel).stderr == run.stderr


def test_wait_that_keeps_changing_memory_is_a_deadlock(warpsan, subtle):
    run = warpsan("--jobs=1", subtle, "counts_tries_in_memory")
    assert run.kinds == ["deadlock"]
    assert "`flag` to change" in run.findings[0]["sites"][0]["note"]


def test_loop_on_a_register_is_a_deadlock(warpsan, subtle):
    run = warpsan(subtle, "hoisted_load")
    assert run.kinds == ["deadlock"]
    assert "atomically or as volatile" in run.findings[0]["help"]


def test_plain_flag_is_told_to_be_atomic(warpsan):
    run = warpsan(case_named("deadlock_spin_on_plain_load").build())
    assert "atomically or as volatile" in run.findings[0]["help"]


ADVICE = {
    "race_bitonic_warp_barrier_too_early": "put __syncthreads() between",
    "race_block_fence_across_blocks": "only its own block: both sides need a wider scope",
    "race_block_scope_atomic": "give both a scope that spans the device",
    "race_cluster_fence_across_clusters": "only its own cluster: both sides need a wider scope",
    "race_cluster_reads_after_block_barrier": "put a cluster barrier",
    "race_flag_set_before_block_is_done": "put __syncthreads() between the other access and",
    "race_fused_phases_across_blocks": "second launch",
    "race_grid_barrier_holds_one_thread": "pass __syncthreads() after the one that does",
    "race_last_block_no_fence": "put __threadfence() after the other access",
    "race_pipeline_last_stage_not_awaited": "leave the newest N groups running",
    "race_pipeline_wait_without_barrier": "after that put __syncthreads()",
    "race_plain_reset_of_atomic": "an atomic is safe only against other atomics",
    "race_queue_counts_before_filling": "after the other access and before setting the flag",
    "race_reader_unlocks_without_release": "put __threadfence() after the other access",
    "race_release_sequence_broken": "drops what was released through it earlier",
    "race_scatter_add_duplicate": "use an atomic",
    "race_syncwarp_of_one_half": "only the lanes that its mask names",
    "race_tile_sync_for_block": "a barrier of a warp or tile does not order different warps",
    "race_warp_lockstep_reduce": "put __syncwarp()",
    "race_write_between_arrive_and_wait": "only what the other did before it arrived",
    "race_scan_in_place": "and otherwise __syncthreads()",
    "deadlock_mbarrier_expects_too_many": "lacks 16 arrivals",
    "deadlock_more_blocks_than_fit": "cannot start until these end",
    "deadlock_named_barrier_count": "expects 96 threads and has 64",
}


@pytest.mark.parametrize("name", ADVICE)
def test_report_names_what_is_missing(warpsan, name):
    first = warpsan("--jobs=1", case_named(name).build()).findings[0]
    notes = [*first.get("notes", []), *(site.get("note") or "" for site in first["sites"])]
    assert ADVICE[name] in " ".join([first["help"], *notes])


def test_deadlock_names_both_locks(warpsan):
    run = warpsan(case_named("deadlock_locks_in_opposite_order").build())
    notes = " ".join(site.get("note") or "" for site in run.findings[0]["sites"])
    assert "for byte 0 of" in notes
    assert "for byte 4 of" in notes


@pytest.mark.parametrize(
    "case",
    [case for case in cases_in(".") if case.name.startswith(("race", "deadlock", "warp", "sync"))],
    ids=lambda case: case.name,
)
def test_verdict_holds_under_other_schedules(warpsan, case):
    for options in (["--jobs=1", "--seed=1"], ["--seed=2"]):
        if case.kinds:
            case.assert_explained(warpsan(*options, case.build()))
        assert_passes(warpsan(*options, case.build(*["-DFIXED"] * bool(case.kinds))))
