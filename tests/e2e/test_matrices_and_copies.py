"""Mistakes with matrix instructions and bulk copies, each as a few lines of PTX."""

import pickle
import sys
from dataclasses import replace

import pytest
from harness import ROOT

HARDWARE = ROOT / "tests" / "hardware"
sys.path.append(str(HARDWARE))

from copies import (  # noqa: E402
    FINISH,
    SIGNALS,
    arrival,
    departure,
    load_box,
    store_box,
    tensor_of,
)
from trial import TILE_BYTES, Trial, fill_tile  # noqa: E402

RUN = """
import driver, pickle, sys, trial
trial.run(driver.Driver(), pickle.load(open(sys.argv[1], "rb")))
"""
TENSOR = tensor_of("u16", (100, 20), (16, 8))
LOAD = f"@%first cp.async.bulk.shared::cluster.global.{SIGNALS}"
STORE = "cp.async.bulk.global.shared::cta.bulk_group"
ADD = "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32"
TRANSPOSE = "movmatrix.sync.aligned.m8n8.trans.b16 %r0, %t;"


@pytest.fixture
def run_trial(warpsan, tmp_path):
    def run(trial, *options):
        (tmp_path / "trial").write_bytes(pickle.dumps(replace(trial, may_fail=True)))
        command = [sys.executable, "-c", RUN, tmp_path / "trial"]
        return warpsan(*options, *command, env={"PYTHONPATH": str(HARDWARE)})

    return run


def plain(statements, threads=32):
    return Trial("", statements, bytes(4096), bytes(4096), threads)


def group_product(start, threads):
    return plain(
        f"add.u32 %r4, %tile, {start}; bfe.u32 %r4, %r4, 4, 14; cvt.u64.u32 %d0, %r4;"
        "or.b64 %d0, %d0, 0x1000080000; wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16"
        "{%r0, %r1, %r2, %r3}, {%t, %t, %t, %t}, %d0, 0, 1, 1, 0;"
        "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;",
        threads,
    )


def spoiled_product(factor, condition):
    """Lane 9 has an undefined part of row 2 of A, or of column 2 of B. Some lanes use a result."""
    return plain(
        "mov.b32 %r0, 0; mov.b32 %r1, 0; setp.eq.u32 %p0, %t, 9;"
        f"@%p0 ld.shared.b32 %r{'AB'.index(factor)}, [%tile];"
        "mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%r2, %r3}, {%r0}, {%r1}, {%t, %t};"
        "shr.u32 %r4, %t, 2; and.b32 %r5, %t, 3; mad.wide.u32 %at, %t, 8, %out;"
        f"st.global.b32 [%at+4], {'%r3' if factor == 'B' else '%t'};"
        f"setp.{condition}; @%p1 st.global.b32 [%at], %r2;"
    )


MISTAKES = {
    "misaligned: no multiple of 16 bytes": arrival(
        "", 24, f"{LOAD} [%tile], [%in], 24, [%signal];"
    ),
    "misaligned: no multiple of 16": arrival("", 48, f"{LOAD} [%tile], [%in+8], 48, [%signal];"),
    "misaligned: no multiple of 128": load_box(TENSOR, (0, 0), 64),
    "misaligned: in its row": load_box(TENSOR, (3, 0)),
    "out-of-bounds: shared array": load_box(TENSOR, (0, 0), TILE_BYTES - 128),
    "out-of-bounds: negative": store_box(TENSOR, (8, -1)),
    "out-of-bounds: multicast": arrival(
        "", 16, f"{LOAD}.multicast::cluster [%tile], [%in], 16, [%signal], 3;"
    ),
    "out-of-bounds: 16-byte read": group_product(TILE_BYTES - 128, 128),
    "trap: rank": load_box(TENSOR, (0, 0, 0)),
    "api-error: longer than the swizzle": load_box(replace(TENSOR, box=(32, 8), swizzle=1), (0, 0)),
    "warp-sync: all 4 warps": group_product(0, 64),
    "warp-sync: 31 never reach": plain(f"@%first {TRANSPOSE} bar.sync 0;"),
    "warp-sync: never reach": plain(f"@%first bra LATER; {TRANSPOSE} ret; LATER: {TRANSPOSE}"),
    "race: of global memory": departure(
        "", f"@%first {ADD} [%out], [%tile], 64; @%first st.global.u32 [%out+8], 1;"
    ),
    "race: write of global memory": departure(
        "",
        f"@%first {STORE} [%out], [%tile], 256; cp.async.bulk.commit_group;"
        "cp.async.bulk.wait_group.read 0; @%first ld.global.u32 %r0, [%out+200];"
        "@%first st.global.u32 [%out+512], %r0;",
    ),
    "uninitialized: shared memory": plain(f"@%first {ADD} [%out], [%tile], 64; {FINISH}"),
    "uninitialized: result": spoiled_product("A", "eq.u32 %p1, %r4, 2"),
    "uninitialized: stored": spoiled_product("B", "eq.u32 %p1, %r5, 1"),
}

CORRECT = {
    "other rows": spoiled_product("A", "ne.u32 %p1, %r4, 2"),
    "other columns": spoiled_product("B", "ne.u32 %p1, %r5, 1"),
    "undefined bytes may be copied": plain(
        f"{fill_tile(128)} @%first {STORE} [%in], [%tile], 512; {FINISH}"
    ),
    "reductions do not race": departure("", f"{ADD} [%out], [%tile], 64;"),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_mistake_is_reported(run_trial, name):
    kind, phrase = name.split(": ")
    run = run_trial(MISTAKES[name])
    assert [finding["kind"] for finding in run.findings] == [kind], run.stderr
    assert phrase in run.findings[0]["message"]


@pytest.mark.parametrize("name", CORRECT)
def test_correct_use_passes(run_trial, name):
    run_trial(CORRECT[name]).assert_clean()


def test_a_bad_copy_still_ends_its_wait_with_keep_going(run_trial):
    trial = MISTAKES["out-of-bounds: shared array"]
    endless = replace(
        trial, statements=trial.statements.replace("%tries, %tries, 1", "%tries, 0, 0")
    )
    run = run_trial(endless, "--keep-going")
    assert [finding["kind"] for finding in run.findings] == ["out-of-bounds"], run.stderr


def test_im2col_is_refused(run_trial):
    trial = load_box(tensor_of("u16", (16, 4, 4), (16, 4, 4)), (0, 0, 0))
    statements = trial.statements.replace(f"global.{SIGNALS}", f"global.im2col.{SIGNALS}")
    run = run_trial(
        replace(trial, statements=statements.replace("}], [%signal]", "}], [%signal], {0}"))
    )
    assert run.status == 125
    assert "im2col" in run.stderr
