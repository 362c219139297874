"""The GPU engine. Under scripts/test-gpu it runs on the GPU. Otherwise the CPU engine stands in for
the driver and runs the rewritten PTX (see tests/gpu), and ptxas assembles it."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from cases import PADDED_LOADS, assert_passes, case_named, cases_in
from guarded_reads import assert_guards_are_heeded
from harness import (
    BUILD,
    CANNOT_CHECK,
    ROOT,
    compile_cuda,
    lines_named,
    marked_lines,
    normalize,
    nvcc,
)
from partial_reads import assert_only_used_bytes_count
from random_kernels import KERNELS, random_program

PYTHON = os.environ.get("WARPSAN_TEST_GPU", "")  # the one that has the GPU's clients
ON_GPU = bool(PYTHON)
HERE = ROOT / "tests" / "gpu"
FEATURES = HERE / "features.cu"
CALLS = HERE / "calls.cu"
SHADOWS = HERE / "shadows.cu"
PRETENDED_DRIVER = str(BUILD / "tests" / "gpu" / "libpretended_gpu.so")
MOST_ASSEMBLED_BYTES = 2 << 20  # Thrust's and CUB's modules would take minutes
ALL = cases_in(".")
# The gaps that docs/gpu.md states. In the first set the engine says that it cannot decide, unless
# the two accesses come in an order that no signal can explain.
UNDECIDED = {
    "race_block_fence_across_blocks",
    "race_cluster_fence_across_clusters",
    "race_flag_set_before_block_is_done",
    "race_grid_barrier_holds_one_thread",
    "race_producer_only_arrives",
    "race_queue_counts_before_filling",
    "race_release_sequence_broken",
    "race_write_between_arrive_and_wait",
}
UNSEEN = re.compile(
    "deadlock|scope_[cr]|tensor_map|bulk|mma|cluster_reads|remote_mbarrier|last_stage|syncwarp_of_one_half|lanes_at_barrier"
    "|stream_(constant|freed|graph|host_function|managed|registered|second_result|wrong_one)"
    + ("" if ON_GPU else "|per_thread")  # tests/gpu/runtime_bridge.c lacks its calls
)
FOUND_HERE = [
    case
    for case in ALL
    if case.kinds and case.name not in UNDECIDED and not UNSEEN.search(case.name)
]

# The CPU engine is slow to see that a thread spins where the loop is full of checks.
LIGHTER_CHECKS = {
    "sync_spin_lock": "race",
    "sync_bounded_queue": "memory",
    "sync_ticket_and_reader_locks": "race",
    "deadlock_more_blocks_than_fit": "memory",
}

assembled = set()
needs_whole_card = pytest.mark.skipif(
    ON_GPU and "PYTEST_XDIST_WORKER" in os.environ, reason="needs the GPU to itself: add -n 0"
)
needs_gpu = pytest.mark.skipif(not ON_GPU, reason="needs a GPU: run scripts/test-gpu")


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def options_for(case):
    lighter = None if ON_GPU else LIGHTER_CHECKS.get(case.name)
    return ["--leaks", *([f"--checks={lighter}"] if lighter else [])]


def assemble(ptx):
    target = re.search(r"^\.target (sm_\w+)", ptx.read_text(), re.MULTILINE)[1]
    if int(re.search(r"\d+", target)[0]) < 75:  # the oldest that ptxas still has
        target = "sm_75"
    flags = ["--compile-only"] if ptx.name.startswith("unit-") else []
    command = [Path(nvcc()).with_name("ptxas"), "-O0", f"-arch={target}", *flags, ptx]
    done = subprocess.run(command, cwd=ptx.parent, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


@pytest.fixture
def engine(warpsan, tmp_path):
    """engine(*ARGUMENTS, VARIABLE=...) is warpsan with the GPU engine. The variables are for the
    stand-in."""

    def run(*arguments, **variables):
        if ON_GPU:
            return warpsan("--engine=gpu", *arguments)
        environment = {
            "WARPSAN_LEVEL": "../../tests/gpu",
            "WARPSAN_DRIVER": PRETENDED_DRIVER,
            "PRETENDED_GPU_PTX": str(tmp_path),
            **variables,
        }
        done = warpsan(*arguments, env=environment)
        # The engine also loads the original, to learn its registers.
        rewritten = [ptx for ptx in tmp_path.glob("*.ptx") if "__warpsan" in ptx.read_text()]
        assert rewritten or not done.report["launches"]["checked"]
        for ptx in rewritten:
            # The name is a hash of the text.
            if ptx.name not in assembled and ptx.stat().st_size < MOST_ASSEMBLED_BYTES:
                assemble(ptx)
                assembled.add(ptx.name)
        return done

    return run


@each(FOUND_HERE)
def test_bug_is_explained(engine, case):
    case.assert_explained(engine(*case.options, case.build()))


@each([case for case in ALL if case.kinds])
def test_fix_passes(engine, case):
    assert_passes(engine(*options_for(case), case.build("-DFIXED")))


@each([case for case in ALL if not case.kinds])
def test_correct_program_passes(engine, case):
    assert_passes(engine(*options_for(case), case.build()))


@pytest.mark.skipif(ON_GPU, reason="NVIDIA's runtime makes other calls than the program")
@pytest.mark.parametrize(
    "name", ["host_made_shared_array", "pointer_masked_by_compiler", "record_wraps_host_metadata"]
)
def test_both_engines_give_the_same_words(engine, warpsan, name):
    def words(run):
        finding = run.findings[0]
        notes = [site.get("note") for site in finding["sites"]]
        return normalize(repr([finding["message"], finding["help"], finding["notes"], notes]))

    program = case_named(name).build()
    assert words(engine(program)) == words(warpsan("--jobs=1", program))


@pytest.mark.parametrize("feature", ["memories", "registers", "heap_reuse", "reset"])
def test_feature_keeps_working(engine, feature):
    assert_passes(engine("--leaks", compile_cuda(FEATURES), feature))


@pytest.mark.parametrize(
    ("fault", "kind", "mark", "error"),
    [
        ("managed_overrun", "out-of-bounds", "fill", "cudaErrorIllegalAddress"),
        ("pinned_overrun", "out-of-bounds", "fill", "cudaErrorIllegalAddress"),
        ("managed_freed", "use-after-free", "fill", "cudaErrorIllegalAddress"),
        ("null", "wild-pointer", "fill", "cudaErrorIllegalAddress"),
        ("end_of_list", "wild-pointer", "list", "cudaErrorIllegalAddress"),
        ("truncated", "wild-pointer", "narrowed", "cudaErrorIllegalAddress"),
        ("sign_extended", "wild-pointer", "narrowed", "cudaErrorIllegalAddress"),
        ("nearly_null", "wild-pointer", "narrowed", "cudaErrorIllegalAddress"),
        ("heap_overrun", "out-of-bounds", "heap", "cudaErrorIllegalAddress"),
        ("heap_double_free", "invalid-free", "free", "cudaSuccess"),
        ("trap", "trap", "trap", "cudaErrorLaunchFailure"),
    ],
)
def test_fault_is_found(engine, fault, kind, mark, error):
    run = engine(compile_cuda(FEATURES), fault)
    assert (run.kinds, run.stdout.strip()) == ([kind], error), run.stderr
    assert marked_lines(FEATURES, f"// <- {mark}") <= lines_named(run.findings[0], FEATURES.name)


@needs_gpu
def test_memory_of_the_driver_is_no_finding(engine):
    assert_passes(engine("--leaks", compile_cuda(FEATURES), "driver_memories"))


@needs_gpu
def test_kernel_without_ptx_is_named(engine):
    program = compile_cuda(FEATURES, "-gencode=arch=compute_90,code=sm_90", lineinfo=False)
    run = engine(program, "memories")
    assert (run.status, run.report["launches"]) == (0, {"checked": 0, "unchecked": 4}), run.stderr
    assert "fill" in run.stderr
    assert "code=compute_90" in run.stderr


@needs_gpu
@pytest.mark.parametrize("client", ["cupy", "torch"])
def test_python_client(engine, client):
    if subprocess.run([PYTHON, "-c", f"import {client}"], check=False).returncode:
        pytest.skip(f"{PYTHON} has no {client}")
    script = HERE / f"{client}_script.py"
    run = engine(PYTHON, script)
    assert (run.status, run.kinds, run.stdout) == (0, [], "right\n"), run.stderr
    assert run.report["launches"]["checked"] >= 2, run.stderr

    run = engine(PYTHON, script, "overrun")
    assert run.kinds == ["out-of-bounds"], run.stderr
    assert "<- here" in run.stderr


def test_no_driver_is_one_clear_message(warpsan):
    run = warpsan("--engine=gpu", "true", env={"WARPSAN_DRIVER": "/nowhere/libcuda.so.1"})
    assert run.status == CANNOT_CHECK
    assert len(run.stderr.splitlines()) == 1
    assert "leave out --engine gpu" in run.stderr


def dropped(run):
    return sorted({dropped["check"] for dropped in run.report["dropped_checks"]})


@pytest.mark.parametrize(
    "scenario",
    [
        "many_turns",
        "many_barriers",
        "partial_barriers",
        "bit_fields",
        "ordered_by_the_default_stream",
        "lone_lane",
        "spare_threads",
        "largest_block",
        "deep_recursion",
        "half_defined_pair",
    ],
)
def test_shadows_raise_no_false_alarm(engine, scenario):
    assert_passes(engine("--require-checked", compile_cuda(SHADOWS), scenario))


@pytest.mark.parametrize(
    ("scenario", "kind", "mark"),
    [
        ("late_race_in_call", "race", "call"),
        ("managed_race", "race", "count"),
        ("race_after_many_turns", "race", "count"),
        ("first_reader_writes", "race", "broadcast"),
        ("all_lanes_write", "race", "same"),
        ("read_and_written_through_two_arguments", "race", "rotate"),
        ("exit_without_waiting", "race", "count"),
        ("fence_alone", "race", "fence"),
        ("copied_undefined", "uninitialized", "index"),
        ("undefined_through_xor", "uninitialized", "hash"),
        ("unwritten_result", "uninitialized", "fetch"),
        ("uncleared_counter", "uninitialized", "atomic"),
    ],
)
def test_shadows_find(engine, scenario, kind, mark):
    run = engine(compile_cuda(SHADOWS), scenario)
    assert set(run.kinds) == {kind}, run.stderr
    assert marked_lines(SHADOWS, f"// <- {mark}") <= lines_named(run.findings[0], SHADOWS.name)


def test_read_races_only_where_its_condition_holds(engine):
    assert_guards_are_heeded(engine, seed=0)


def test_gaps_in_a_vector_load_do_not_count(engine, tmp_path):
    assert_only_used_bytes_count(engine, seed=0, least_size=4)  # a word keeps one write
    for ptx in tmp_path.glob("*.ptx"):
        if "__warpsan" in ptx.read_text():  # a mask must not pass to a load of the checks
            assert not re.search(r'used_bytes_mask \w+";\s*(?!\s|\{ \.reg)', ptx.read_text())


@pytest.mark.parametrize("pair", ["gap", "tail"])
def test_only_used_reads_race_between_streams(engine, pair):
    program = compile_cuda(ROOT / "tests" / "e2e" / "programs" / "harmless_streams.cu")
    assert_passes(engine(program, pair))
    assert engine(program, pair, "races").kinds == ["stream-race"]


@needs_whole_card
def test_full_card_drops_the_race_check_and_goes_on(engine):
    run = engine(compile_cuda(SHADOWS), "fill_the_card", PRETENDED_GPU_MIB="512")
    assert_passes(run)
    assert "race" in dropped(run)
    assert "no room" in run.words


@pytest.mark.skipif(ON_GPU, reason="needs a card with next to no memory")
def test_blocks_without_state_run_on(engine):
    run = engine(compile_cuda(SHADOWS), "many_barriers", PRETENDED_GPU_MIB="32")
    assert_passes(run)
    assert dropped(run) == ["init", "race", "sync"]


@pytest.mark.parametrize(
    ("scenario", "checked", "unchecked"),
    [("die_without_waiting", 0, 1), ("die_after_some_waits", 2, 2)],
)
def test_launch_that_outlives_its_process_is_unchecked(engine, scenario, checked, unchecked):
    run = engine(compile_cuda(SHADOWS), scenario)
    assert run.report["launches"] == {"checked": checked, "unchecked": unchecked}


@pytest.mark.parametrize("seed", range(32 if ON_GPU else 2))
def test_random_kernels_compute_what_they_do_on_the_cpu(engine, warpsan, tmp_path, seed):
    source = tmp_path / "random.cu"
    source.write_text(random_program(seed))
    program = compile_cuda(source, *["-G"] * (seed % 8 == 7))
    on_cpu = warpsan(program)
    assert (on_cpu.kinds, on_cpu.stdout.count("cudaSuccess")) == ([], KERNELS), on_cpu.stderr
    for checks in ("memory", "memory,race,sync,init"):
        if ON_GPU and seed == 31 and checks != "memory":
            pytest.skip("a known defect: it hangs on Hopper; see the gaps in docs/gpu.md")
        run = engine(f"--checks={checks}", program)
        assert (run.kinds, run.stdout) == ([], on_cpu.stdout), run.stderr


@pytest.mark.skipif(ON_GPU, reason="only the stand-in tells what it is asked")
@pytest.mark.parametrize(
    ("scenario", "sizes"),
    [("deep_recursion", [16 * 1024, 4096, 16 * 4096]), ("late_race_in_call", [])],
)
def test_stacks_grow_only_for_calls_of_open_depth(engine, scenario, sizes):
    run = engine(compile_cuda(SHADOWS), scenario, PRETENDED_GPU_MIB="1000000")
    assert [int(size) for size in re.findall(r"stacks of (\d+)", run.stderr)] == sizes


@pytest.mark.parametrize(
    "scenario",
    [
        "heap_of_changing_sizes",
        "heap_limit_set_late",
        "uploads_in_threads",
        "free_behind_a_gate",
        "free_during_a_capture",
        "node_of_any_type",
        "pooled_across_a_reset",
        pytest.param("own_mappings", marks=needs_gpu),
        pytest.param("pool_on_the_host", marks=needs_gpu),
        pytest.param("free_memory_counts_no_shadows", marks=needs_whole_card),
    ],
)
def test_driver_call_keeps_working(engine, scenario):
    run = engine(compile_cuda(CALLS), scenario, PRETENDED_GPU_MIB="4096")
    assert (run.status, run.kinds, run.report["launches"]["unchecked"]) == (0, [], 0), run.stderr


@pytest.mark.parametrize(
    ("scenario", "kind", "mark"),
    [
        ("use_after_postponed_free", "use-after-free", "store"),
        ("overrun_by_fill_node", "out-of-bounds", "fill"),
        ("overrun_by_peer_copy", "out-of-bounds", "peer"),
        ("unwritten_after_peer_copy", "uninitialized", "download"),
    ],
)
def test_driver_call_is_checked(engine, scenario, kind, mark):
    run = engine(compile_cuda(CALLS), scenario)
    assert run.kinds == [kind], run.stderr
    assert marked_lines(CALLS, f"// <- {mark}") <= lines_named(run.findings[0], CALLS.name)


def test_graph_that_outlives_its_process_is_unchecked(engine):
    assert engine(compile_cuda(CALLS), "die_after_a_graph").report["launches"]["unchecked"] == 1


def test_write_that_is_not_followed_drops_the_init_check(engine):
    run = engine(compile_cuda(CALLS), "write_of_a_value")
    assert (run.status, dropped(run)) == (0, ["init"]), run.stderr


@pytest.mark.parametrize("checks", ["memory", "memory,race,sync,init"])
def test_largest_block_can_call_into_another_file(engine, checks):
    program = compile_cuda(HERE / "caller.cu", "-rdc=true", HERE / "callee.cu")
    assert_passes(engine(f"--checks={checks}", "--require-checked", program))


@pytest.mark.parametrize("checks", ["memory", "memory,race,sync,init"])
def test_carry_outlasts_a_check(engine, checks):
    assert_passes(engine(f"--checks={checks}", "--require-checked", compile_cuda(SHADOWS), "carry"))


@needs_gpu
@pytest.mark.parametrize("checks", ["memory", "memory,race,sync,init"])
def test_warpgroups_can_trade_registers(engine, checks):
    program = compile_cuda(
        HERE / "traded_registers.cu", "-gencode=arch=compute_90a,code=compute_90a"
    )
    assert_passes(engine(f"--checks={checks}", "--require-checked", program))


def test_kernels_that_count_on_lockstep_are_right_and_named(engine):
    source = HERE / "lockstep.cu"
    run = engine(compile_cuda(source))
    assert_passes(run)
    named = [re.match(r"`(\w+)` seems to pass data", notice) for notice in run.report["notices"]]
    assert [match[1] for match in named] == ["sum_blocks", "scan_warps", "sort_warps"]
    assert engine("--checks=memory", compile_cuda(source)).report["notices"] == []

    run = engine(compile_cuda(source), "race")
    assert run.kinds == ["race"], run.stderr
    assert marked_lines(source) <= lines_named(run.findings[0], source.name)


def test_graph_drops_checks(engine):
    assert dropped(engine(case_named("api_graph_capture").build())) == ["init", "race"]


@each([case_named(name) for name in ["sync_last_block_reduction", *sorted(UNDECIDED)]])
def test_order_by_signals_is_left_to_the_cpu_engine(engine, case):
    run = engine("--jobs=1", case.build())  # which fixes the stand-in's schedule
    assert dropped(run) == [], run.stderr
    if ON_GPU and run.kinds:
        case.assert_explained(run)
    else:
        assert run.kinds == [], run.stderr
        assert any("the CPU engine can decide" in notice for notice in run.report["notices"])


@pytest.mark.parametrize(
    ("check", "name"),
    [
        ("race", "race_transpose_no_barrier"),
        ("sync", "barrier_one_in_each_branch"),
        ("init", "uninit_shared_tail"),
    ],
)
def test_each_check_can_be_chosen(engine, check, name):
    case = case_named(name)
    case.assert_explained(engine(f"--checks={check}", case.build()))
    others = ",".join({"race", "sync", "init"} - {check})
    assert not case.kinds & set(engine(f"--checks={others}", case.build()).kinds)


def test_launch_that_is_not_selected_has_only_the_memory_check(engine):
    run = engine("--kernel-name-exclude=count", compile_cuda(SHADOWS), "managed_race")
    assert (run.kinds, run.report["launches"]) == ([], {"checked": 0, "unchecked": 1})


@pytest.mark.parametrize("mode", ["variables", "host", "freed", "before"])
def test_capture_replays_on_the_cpu(engine, warpsan, tmp_path, mode):
    program = compile_cuda(ROOT / "tests" / "e2e" / "programs" / "reproducers.cu")
    first = engine("--capture=saved", "--dump-ptx=dumped", program, mode)
    [path] = (tmp_path / "saved").iterdir()
    again = warpsan("replay", path)
    assert again.findings[0]["message"] == first.findings[0]["message"]
    # The stand-in for the driver dumps the rewritten form too.
    assert any("__warpsan" not in ptx.read_text() for ptx in (tmp_path / "dumped").iterdir())


@pytest.mark.parametrize(("bug", "kinds"), PADDED_LOADS.items())
def test_only_the_padding_of_a_load_is_excused(engine, bug, kinds):
    run = engine(compile_cuda(ROOT / "tests" / "e2e" / "programs" / "padded_loads.cu"), bug)
    assert (run.kinds, run.status > 0) == (kinds, bool(kinds)), run.stderr
