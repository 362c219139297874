// Block order, slots, the origins of pointers, the uses of loads and steady barriers.
#include "ptx/origins.h"
#include "ptx/steady.h"
#include "ptx/uses.h"
#include "support/ptx_text.h"

static void loops_stand_together_before_their_exits(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        uint32_t firsts[5];
    } cases[] = {
        {KERNEL("H: @%p0 bra B; ret; B: @%p1 bra H; exit; trap;"), {0, 2, 1, 3}},
        {KERNEL("@%p0 bra S; J: ret; S: bra J;"), {0, 2, 1}},
        {KERNEL("@%p0 bra B; A: @%p1 bra E; B: bra A; E: ret;"), {0, 1, 2, 3}},
        {KERNEL("T: .branchtargets A, B, A; brx.idx %r0, T; A: ret; B: bra A;"), {0, 2, 1}},
    };
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        PtxFunction *kernel = kernel_from(cases[at].text);
        const PtxFlow *flow = ptx_flow(&kernel->module->arena, kernel);
        uint32_t firsts[5] = {0};
        for (uint32_t block = 0; block < flow->block_count; block++)
            firsts[block] = flow->blocks[block].first;
        assert_memory_equal(firsts, cases[at].firsts, sizeof firsts);
        ptx_module_free(kernel->module);
    }
}

static void slots_are_shared_only_by_lives_that_do_not_meet(void **state)
{
    (void)state;
    PtxFunction *kernel = kernel_from(
        KERNEL("mov.b32 %r0, 1; L: not.b32 %r1, %r0; not.b32 %r2, %r1; not.b32 %r3, %r2;"
               "@%p0 bra L; @%p0 mov.b64 %d0, 1; not.b64 %d1, %d0;"));
    Arena *arena = &kernel->module->arena;
    const PtxSlots *slots = ptx_assign_slots(arena, ptx_flow(arena, kernel));
    assert_int_equal(slots->slot_count[PTX_WIDTH_32], 3);
    assert_int_equal(slots->slot_of[1], slots->slot_of[3]);
    assert_false(slots->read_unassigned[0]);
    assert_true(slots->read_unassigned[last_with(kernel, PTX_MOV)->operands->index]);
    ptx_module_free(kernel->module);
}

#define STORE(body) \
    KERNEL("ld.param.u64 %d0, [a]; ld.param.u64 %d1, [b]; ld.param.u32 %r0, [n];" body)

// A letter for each origin of the last store: a variable's initial, or Load, Change or Unknown.
static void stores_have_their_origins(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {STORE("mul.wide.u32 %d2, %r0, 4; add.s64 %d3, %d0, %d2; st.b8 [%d3], 0;"), "a"},
        {STORE("shl.b64 %d2, %d1, 2; L: add.s64 %d0, %d0, %d2; st.b8 [%d0], 0; bra L;"), "a"},
        {STORE("cvt.u64.u32 %d2, %r0; add.s64 %d3, %d0, %d2; st.b8 [%d3], 0;"), "a"},
        {STORE("add.s64 %d3, %d0, %d1; st.b8 [%d3], 0;"), "ab"},
        {STORE("ld.u64 %d2, [%d0]; st.b8 [%d2], 0;"), "L"},
        {STORE("and.b64 %d0, %d1, 255; st.b8 [%d0], 0;"), "aC"},
        {STORE("shr.u64 %d2, %d0, 4; shl.b64 %d3, %d2, 4; st.b8 [%d3], 0;"), "C"},
        {STORE("shl.b64 %d2, %d0, 16; shr.s64 %d3, %d2, 16; st.b8 [%d3], 0;"), "C"},
        {STORE("mov.b64 %d2, {%r0, %r1}; st.b8 [%d2], 0;"), "U"},
        {STORE("mul.wide.u32 %d2, %r0, 8; selp.b64 %d3, %d0, %d2, %p0; st.b8 [%d3], 0;"), "aU"},
        {STORE("mov.u32 %r1, tile; add.s32 %r2, %r1, %r0; cvt.u64.u32 %d2, %r2;"
               "cvta.shared.u64 %d3, %d2; st.b8 [%d3], 0;"),
         "t"},
        {STORE("mad.lo.s32 %r1, %r2, 4, %r0; st.shared.b8 [%r1], 0;"), "n"},
    };
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        PtxFunction *kernel = kernel_from(cases[at][0]);
        PtxPointer pointer = ptx_operand_pointer(ptx_pointers(&kernel->module->arena, kernel),
                                                 last_with(kernel, PTX_ST)->operands);
        char letters[PTX_MOST_ORIGINS + 1] = {0};
        for (unsigned nth = 0; nth < pointer.count; nth++) {
            const PtxOrigin *origin = &pointer.origins[nth];
            letters[nth] = *(origin->variable ? origin->variable->name : &"  LCU"[origin->kind]);
        }
        assert_string_equal(letters, cases[at][1]);
        ptx_module_free(kernel->module);
    }
}

#define LOAD(body) KERNEL("ld.global.b32 %r0, [%d0+4]; add.s32 %r1, %r0, 1;" body)
#define FIXED_LOAD(body) KERNEL(".shared .b32 fixed; ld.shared.b32 %r1, [fixed];" body)
#define TESTED_WITH(logic) "setp.eq.b32 %p1, %r1, 0;" logic "@%p2 trap;"
#define RETRY(address)                                                                \
    "L: mov.b32 %r2, %r0; not.b32 %r3, %r2; atom.cas.b32 %r0, " address ", %r2, %r3;" \
    "setp.ne.b32 %p0, %r0, %r2; @%p0 bra L;"

static void loads_have_their_uses(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        PtxUsage usage;
    } cases[] = {
        {LOAD(""), PTX_UNUSED},
        {LOAD("st.b32 [%d0], %r1;"), PTX_USED},
        {LOAD("@%p0 st.b32 [%d0], %r1;"), PTX_USED_UNDER_GUARD},
        {LOAD("@%p0 bra E; st.b32 [%d0], %r1; E:"), PTX_USED_UNDER_GUARD},
        {LOAD("selp.b32 %r2, 0, %r1, %p0; st.b32 [%d0], %r2;"), PTX_USED_UNDER_GUARD},
        {LOAD("@%p0 bra J; mov.b32 %r5, 0; J: st.b32 [%d0], %r1;"), PTX_USED},
        {LOAD("bar.sync 0; @%p0 st.b32 [%d0], %r1;"), PTX_USED},
        {LOAD("setp.eq.b32 %p0, %r1, 0; @%p0 st.b32 [%d0], 1;"), PTX_USED},
        {LOAD("add.s32 %r2, %r3, %r1; selp.b32 %r3, %r2, %r3, %p0; st.b32 [%d0], %r3;"),
         PTX_USED_UNDER_GUARD},
        {LOAD("setp.eq.b32 %p0, %r3, 0; selp.b32 %r3, %r1, 0, %p0; st.b32 [%d0], %r3;"),
         PTX_USED_UNDER_GUARD},
        {LOAD("not.b32 %r2, %r1; selp.b32 %r3, %r2, %r1, %p0; st.b32 [%d0], %r3;"), PTX_USED},
        {LOAD("setp.eq.b32 %p0, %r1, 0; selp.b32 %r3, %r1, 0, %p0; st.b32 [%d0], %r3;"), PTX_USED},
        {LOAD("atom.add.u32 %r2, [%d1], 1; @%p0 st.b32 [%d0], %r1;"), PTX_USED_UNDER_GUARD},
        {LOAD("atom.acq_rel.add.u32 %r2, [%d1], 1; @%p0 st.b32 [%d0], %r1;"), PTX_USED},
        {LOAD("atom.add.u32 %r2, [%d1], 1; @%p0 st.v2.b32 [%d0], {%r1, %r2};"), PTX_USED},
        {LOAD("L: @%p0 st.b32 [%d0], %r1; @%p1 bra L;"), PTX_USED},
        {FIXED_LOAD("L: @%p0 st.b32 [%d0], %r1; @%p1 bra L;"), PTX_USED_UNDER_GUARD},
        {FIXED_LOAD("L: st.b32 [%d0], %r1; @%p1 bra L;"), PTX_USED},
        {FIXED_LOAD("L: @%p0 st.b32 [%d0], %r1; bar.sync 0; @%p1 bra L;"), PTX_USED},
        {FIXED_LOAD("L: ld.volatile.b32 %r2, [%d1]; @%p1 bra L; @%p0 st.b32 [%d0], %r1;"),
         PTX_USED},
        {FIXED_LOAD(TESTED_WITH("and.pred %p2, %p1, %p0;")), PTX_USED_UNDER_GUARD},
        {FIXED_LOAD(TESTED_WITH("or.pred %p2, %p0, %p1;")), PTX_USED_UNDER_GUARD},
        {FIXED_LOAD(TESTED_WITH("xor.pred %p2, %p0, %p1;")), PTX_USED},
        {FIXED_LOAD(TESTED_WITH("ld.shared.b32 %r2, [fixed]; setp.eq.b32 %p0, %r2, 0;"
                                "and.pred %p2, %p1, %p0;")),
         PTX_USED},
        {LOAD(TESTED_WITH("and.pred %p2, %p1, %p0;")), PTX_USED},
        {FIXED_LOAD("or.b32 %r2, %r1, %r3; setp.eq.b32 %p1, %r2, 0; @%p1 trap;"),
         PTX_USED_UNDER_GUARD},
        {FIXED_LOAD("or.b32 %r2, %r1, %r3; setp.eq.b32 %p1, %r2, 1; @%p1 trap;"), PTX_USED},
        {LOAD(RETRY("[%d0+4]")), PTX_SEEDS_SWAP},
        {LOAD(RETRY("[%d0]")), PTX_USED},
        {LOAD("st.b32 [%d1], %r1;" RETRY("[%d0+4]")), PTX_USED},
    };
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        PtxFunction *kernel = kernel_from(cases[at].text);
        Arena *arena = &kernel->module->arena;
        if (ptx_load_uses(arena, ptx_flow(arena, kernel))->usage != cases[at].usage)
            fail_msg("another usage in %s", cases[at].text);
        ptx_module_free(kernel->module);
    }
}

static void use_lies_past_computations_that_only_its_lanes_make(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        PtxOpcode use;
    } cases[] = {
        {LOAD("@%p0 bra E; not.b32 %r2, %r1; @%p1 st.b32 [%d0], %r2; E:"), PTX_ST},
        {LOAD("@%p0 bra E; not.b32 %r2, %r1; neg.s32 %r2, %r2; @%p1 st.b32 [%d0], %r2; E:"),
         PTX_ST},
        {LOAD("mov.b32 %r2, 0; @%p0 bra E; not.b32 %r2, %r1; E: @%p1 st.b32 [%d0], %r2;"), PTX_NOT},
        {LOAD("@%p0 bra E; not.b32 %r2, %r1; bar.sync 0; st.b32 [%d0], %r2; E:"), PTX_NOT},
    };
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        PtxFunction *kernel = kernel_from(cases[at].text);
        Arena *arena = &kernel->module->arena;
        const PtxLoadUse *load = ptx_load_uses(arena, ptx_flow(arena, kernel));
        assert_int_equal(load->use_count, 1);
        assert_ptr_equal(load->uses->instruction, last_with(kernel, cases[at].use));
        ptx_module_free(kernel->module);
    }
}

// %p0 differs between the threads of a block, and %p1 does not.
#define FORKED(body)                                                            \
    KERNEL("mov.u32 %r0, %tid.x; ld.param.u32 %r1, [n]; mov.u32 %r2, %ctaid.y;" \
           "setp.lt.u32 %p0, %r0, %r1; setp.lt.u32 %p1, %r2, %r1;" body)
#define BARRIER_UNLESS_R3 "setp.eq.u32 %p1, %r3, 0; @%p1 bra Z; bar.sync 0; Z: ret;"

static void barriers_are_steady_unless_threads_may_differ(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        bool is_steady;
    } cases[] = {
        {FORKED("@%p1 bra E; bar.sync 0; E: ret;"), true},
        {FORKED("@%p0 bra E; bar.sync 0; E: ret;"), false},
        {FORKED("@%p1 bar.sync 0;"), true},
        {FORKED("@%p0 bar.sync 0;"), false},
        {FORKED("L: @%p0 bra J; not.b32 %r3, %r3; J: bar.sync 0; @%p1 bra L;"), true},
        {FORKED("L: bar.sync 0; @%p0 bra L;"), false},
        {FORKED("L: not.b32 %r3, %r3; @%p0 bra L; bar.sync 0;"), true},
        {FORKED("L: @%p0 bra L; bar.sync 0; @%p1 bra L;"), true},
        {FORKED("L: @%p0 bra E; bar.sync 0; @%p1 bra L; E: bar.sync 0;"), false},
        {FORKED("@%p0 ret; bar.sync 0;"), false},
        {FORKED("bar.sync 0; @%p0 ret; not.b32 %r3, %r3;"), true},
        {FORKED("@%p0 bra G; trap; G: bar.sync 0;"), true},
        {FORKED("T: .branchtargets A, B; brx.idx %r0, T; A: bar.sync 0; B: ret;"), false},
        {FORKED("not.b32 %r3, %r2;" BARRIER_UNLESS_R3), true},
        {FORKED("@%p0 mov.u32 %r3, 1;" BARRIER_UNLESS_R3), false},
        {FORKED("@%p0 bra J; mov.u32 %r3, 1; J:" BARRIER_UNLESS_R3), false},
        {FORKED("L: add.u32 %r3, %r3, 1; @%p0 bra L;" BARRIER_UNLESS_R3), false},
        {FORKED("ld.param.u64 %d0, [a]; ld.u32 %r3, [%d0];" BARRIER_UNLESS_R3), false},
        {FORKED("add.cc.u32 %r0, %r0, -1; addc.u32 %r3, 0, 0;" BARRIER_UNLESS_R3), false},
        {FORKED("shfl.sync.idx.b32 %r3, %r0, 0, 31, -1;" BARRIER_UNLESS_R3), false},
        {FORKED("{ .param .b32 got; ld.param.u32 %r3, [got]; }" BARRIER_UNLESS_R3), false},
        {FORKED("bar.red.popc.u32 %r3, 0, %p0;" BARRIER_UNLESS_R3), true},
    };
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        PtxFunction *kernel = kernel_from(cases[at].text);
        Arena *arena = &kernel->module->arena;
        if (ptx_has_steady_barriers(arena, ptx_flow(arena, kernel),
                                    ptx_references(arena, kernel)) != cases[at].is_steady)
            fail_msg("%s", cases[at].text);
        ptx_module_free(kernel->module);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loops_stand_together_before_their_exits),
        cmocka_unit_test(slots_are_shared_only_by_lives_that_do_not_meet),
        cmocka_unit_test(stores_have_their_origins),
        cmocka_unit_test(loads_have_their_uses),
        cmocka_unit_test(use_lies_past_computations_that_only_its_lanes_make),
        cmocka_unit_test(barriers_are_steady_unless_threads_may_differ),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
