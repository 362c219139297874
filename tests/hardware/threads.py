"""Trials of plain accesses, control flow, barriers and hints. Each leaves %r0 to %r3 as results."""

from copies import INPUT, MEET, tensor_of, wait
from suites import expand
from trial import UNTOUCHED, Trial, fill_tile, load, names, store

THREADS = 128
RESULTS = names("r", 0, 4)
OWN = "mad.lo.u32 %r8, %t, 4, %tile; xor.b32 %r9, %t, 33; mad.lo.u32 %r9, %r9, 4, %tile;"
TRIPLE = (
    ".func (.param .b32 y) triple(.param .b32 x) { .reg .b32 %x; .reg .b64 %kept, %room;"
    "ld.param.b32 %x, [x]; stacksave.u64 %kept; alloca.u64 %room, 16, 8; "
    "st.local.u32 [%room+4], %x;"
    "ld.local.u8 %x, [%room+5]; stackrestore.u64 %kept; mul.lo.u32 %x, %x, 3; st.param.b32 [y], %x;"
    "ret; }"
)

ALONE = {
    **{
        mnemonic: f"mad.wide.u32 %d0, %t, 8, %in; {mnemonic} %r0, [%d0+4];"
        for mnemonic in expand("ld(|.global|.global.nc|.relaxed.gpu).(u8|s8|u16|s16|b32)")
    },
    "vectors": "mad.lo.u32 %r8, %t, 16, %tile; st.shared.v4.b32 [%r8], {%r3, %r2, %r1, %r0};"
    "st.shared.v2.b8 [%r8+2], {%r1, %r2}; ld.shared.v2.s16 {%r0, %r1}, [%r8];"
    "ld.shared.v2.b32 {%r2, %r3}, [%r8+8];",
    "ldu": "ldu.global.u32 %r0, [%in+12];",
    "red": f"{fill_tile(512, THREADS)} and.b32 %r8, %t, 12; add.u32 %r8, %r8, %tile;"
    "red.shared.add.u32 [%r8], %r0; red.shared.max.s32 [%r8+16], %r1; bar.sync 0;"
    "ld.shared.u32 %r0, [%r8]; ld.shared.u32 %r1, [%r8+16];",
    "spaces": f"{OWN} cvt.u64.u32 %d0, %r8; cvta.shared.u64 %d0, %d0; st.u32 [%d0], %r1;"
    "cvta.to.shared.u64 %d1, %d0; ld.shared.u32 %r0, [%d1]; isspacep.shared %p0, %d0;"
    "isspacep.global %p1, %d0; isspacep.global %p2, %in; selp.u32 %r1, 1, 0, %p0;"
    "selp.u32 %r2, 1, 0, %p1; selp.u32 %r3, 1, 0, %p2;",
    "branches": "rem.u32 %r8, %t, 3; TABLE: .branchtargets ONE, TWO, THREE; brx.idx %r8, TABLE;"
    "ONE: add.u32 %r0, %r0, 1; bra END; TWO: setp.gt.u32 %p0, %t, 99; @%p0 exit;"
    "THREE: not.b32 %r1, %r1; END:",
    "calls": "{ .param .b32 x; .param .b32 y; st.param.b32 [x], %r0; call (y), triple, (x);"
    "ld.param.b32 %r0, [y]; }",
    "lanes": "activemask.b32 %r0; elect.sync %r1|%p0, -1; selp.u32 %r2, 1, 0, %p0;"
    "bar.warp.sync -1;",
    "barriers": f"{OWN} st.shared.u32 [%r8], %r0; shr.u32 %r7, %t, 6; add.u32 %r7, %r7, 1;"
    "barrier.sync %r7, 64; ld.shared.u32 %r0, [%r9]; setp.lt.s32 %p0, %r1, 0;"
    "bar.red.popc.u32 %r1, 0, %p0; barrier.red.or.pred %p1, %r7, 64, !%p0;"
    "bar.red.and.pred %p2, 0, %p0; selp.u32 %r2, 1, 0, %p1; selp.u32 %r3, 1, 0, %p2;",
    "arrivals": f"{OWN} and.b32 %r7, %t, 32; setp.eq.u32 %p0, %r7, 0; @%p0 bra READ;"
    "st.shared.u32 [%r8], %r0; bar.arrive 3, 128; bra END;"
    "READ: bar.sync 3, 128; ld.shared.u32 %r0, [%r9]; END:",
    "mbarriers": f"{OWN} @%first mbarrier.init.shared.b64 [%signal], 131; bar.sync 0;"
    "@%first mbarrier.arrive.noComplete.shared.b64 %d0, [%signal], 2;"
    "@%first mbarrier.pending_count.b64 %r1, %d0; "
    "@%first mbarrier.expect_tx.shared.b64 [%signal], 8;"
    "@%first mbarrier.arrive_drop.shared.b64 _, [%signal]; st.shared.u32 [%r8], %r0;"
    "bar.sync 0; mbarrier.arrive.shared.b64 %d1, [%signal]; bar.sync 0;"
    "mbarrier.test_wait.shared.b64 %p0, [%signal], %d1; selp.u32 %r2, 1, 0, %p0; bar.sync 0;"
    f"@%first mbarrier.complete_tx.relaxed.cta.shared.b64 [%signal], 8; {wait()}"
    "mbarrier.try_wait.shared.b64 %p0, [%signal], %d1; selp.u32 %r3, 1, 0, %p0; bar.sync 0;"
    "@%first mbarrier.arrive.shared.b64 _, [%signal], 2; mbarrier.arrive.shared.b64 _, [%signal];"
    f"{wait(1)} ld.shared.u32 %r0, [%r9]; bar.sync 0; @%first mbarrier.inval.shared.b64 [%signal];",
    "hints change nothing": "membar.gl; fence.sc.cta; nanosleep.u32 20; griddepcontrol.wait;"
    "griddepcontrol.launch_dependents; prefetch.global.L2 [%in]; prefetchu.L1 [%in];"
    "applypriority.global.L2::evict_normal [%in], 128; discard.global.L2 [%in+8192], 128;"
    "cp.async.bulk.prefetch.L2.global [%in], 256; pmevent 1; setmaxnreg.dec.sync.aligned.u32 32;"
    "cp.async.bulk.prefetch.tensor.1d.L2.global [%map, {0}];"
    "createpolicy.range.L2::evict_first.b64 %d0, [%in], 128, 256;"
    "ld.global.L2::cache_hint.u32 %r0, [%in], %d0;",
}

IN_CLUSTER = (
    f"{OWN} add.u32 %r0, %r0, %rank; st.shared.u32 [%r8], %r0; {MEET} add.u32 %r7, %rank, 1;"
    "and.b32 %r7, %r7, 3; mapa.shared::cluster.u32 %r9, %r9, %r7;"
    "ld.shared::cluster.u32 %r0, [%r9]; getctarank.shared::cluster.u32 %r1, %r9;"
    "cvt.u64.u32 %d0, %r8; cvta.shared.u64 %d0, %d0; mapa.u64 %d0, %d0, 2; ld.u32 %r2, [%d0];"
    f"getctarank.u64 %r3, %d0; {MEET}"
)


def trial_of(name: str, statements: str, blocks: int = 1) -> Trial:
    text = f"{load(RESULTS, THREADS)} {statements} {store(RESULTS, THREADS)}"
    output = UNTOUCHED * 16 * THREADS * blocks
    tensor = tensor_of("u8", (16,), (16,))
    return Trial(name, text, INPUT, output, THREADS, blocks, tensor, TRIPLE * ("triple" in text))


def trials() -> list[Trial]:
    alone = [trial_of(name, statements) for name, statements in ALONE.items()]
    return [*alone, trial_of("a cluster", IN_CLUSTER, 4)]


def traps() -> list[Trial]:
    return [Trial("trap", "trap;", b"", UNTOUCHED, may_fail=True)]
