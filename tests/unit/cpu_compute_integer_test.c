// The rules that the PTX ISA spells out for integer and bit instructions.
#include "support/computed.h"

static void arithmetic_wraps_or_saturates(void **state)
{
    (void)state;
    assert_computes("add.s32 %r, 0x7fffffff, 1", 0x80000000);
    assert_computes("add.sat.s32 %r, 0x7fffffff, 1", 0x7fffffff);
    assert_computes("sub.sat.s32 %r, -2, 0x7fffffff", 0x80000000);
    assert_computes("add.u16x2 %r, 0x0001ffff, 0x00010001", 0x00020000);
    assert_computes("mul.hi.s64 %d, -1, 2", UINT64_MAX);
    assert_computes("mul.hi.u64 %d, -1, 2", 1);
    assert_computes("mad.wide.s32 %d, -3, 4, 2", (uint64_t)-10);
    assert_computes("mul24.hi.u32 %r, 0xff800000, 0x800000", 0x40000000);
    assert_computes("min.u32 %r, -1, 1", 1);
    assert_computes("min.relu.s32 %r, -1, 1", 0);
    assert_computes("sad.s32 %r, -3, 4, 10", 17);
    assert_computes("dp4a.s32.u32 %r, 0xff010203, 0xff010101, 1000", 751);
}

static void division_never_traps(void **state)
{
    (void)state;
    assert_computes("div.s32 %r, -7, 2", (uint32_t)-3);
    assert_computes("rem.s32 %r, -7, 2", (uint32_t)-1);
    assert_computes("div.u32 %r, 7, 0", UINT32_MAX);
    assert_computes("rem.s64 %d, 7, 0", UINT64_MAX);
    assert_computes("div.s32 %r, 0x80000000, -1", 0x80000000);
    assert_computes("div.s64 %d, 0x8000000000000000, -1", 0x8000000000000000);
    assert_computes("rem.s64 %d, 0x8000000000000000, -1", 0);
}

static void carries_run_through_a_chain(void **state)
{
    (void)state;
    assert_computes("add.cc.u32 %r, -1, 1; addc.u32 %r, 5, 0", 6);
    assert_computes("add.cc.u32 %r, -1, 1; addc.u32 %r, 0, 0; addc.u32 %r, 5, 0", 6);
    assert_computes("add.cc.u32 %r, -1, 1; addc.cc.u32 %r, 0, 0; addc.u32 %r, 5, 0", 5);
    assert_computes("sub.cc.u64 %d, 0, 1; subc.u64 %d, 5, 0", 4);
    assert_computes("mad.lo.cc.u32 %r, -1, -1, -1; madc.hi.u32 %r, -1, -1, 0", UINT32_MAX);
}

static void shift_counts_are_clamped(void **state)
{
    (void)state;
    assert_computes("shl.b32 %r, 1, 32", 0);
    assert_computes("shl.b16 %h, 1, 16", 0);
    assert_computes("shr.s16 %h, -2, 300", 0xffff);
    assert_computes("shr.u64 %d, -1, 64", 0);
    assert_computes("shf.l.wrap.b32 %r, 0x80000000, 1, 33", 3);
    assert_computes("shf.r.clamp.b32 %r, 1, 2, 33", 2);
}

static void bits_are_counted_and_found(void **state)
{
    (void)state;
    assert_computes("clz.b64 %r, 0", 64);
    assert_computes("popc.b64 %r, -1", 64);
    assert_computes("bfind.s32 %r, -1", UINT32_MAX);
    assert_computes("bfind.shiftamt.u32 %r, 0x100", 23);
    assert_computes("fns.b32 %r, 0xaaaaaaaa, 3, 1", 3);
    assert_computes("fns.b32 %r, 0xaaaaaaaa, 2, -1", 1);
    assert_computes("fns.b32 %r, -1, 0, 0x80000000", UINT32_MAX);
}

static void fields_are_moved(void **state)
{
    (void)state;
    assert_computes("bfe.s32 %r, 0x00000f00, 8, 4", UINT32_MAX);
    assert_computes("bfe.s32 %r, 0x80000000, 40, 4", UINT32_MAX);
    assert_computes("bfe.s32 %r, -1, 0, 0", 0);
    assert_computes("bfi.b32 %r, 0xff, 0, 28, 8", 0xf0000000);
    assert_computes("szext.wrap.s32 %r, 2, 34", 0xfffffffe);
    assert_computes("bmsk.clamp.b32 %r, 4, 40", 0xfffffff0);
    assert_computes("prmt.b32 %r, 0x83020100, 0x07060504, 0xb370", 0xff830700);
    assert_computes("prmt.b32.b4e %r, 0x03020100, 0x07060504, 1", 0x06070001);
    assert_computes("lop3.b32 %r, 0xf0, 0xcc, 0xaa, 0x6a", 0x6a);
    assert_computes("mov.b64 {%r0, %r1}, 0x100000002; mov.b64 %d, {%r1, %r0}", 0x200000001);
}

static void conversions_extend_to_the_register(void **state)
{
    (void)state;
    assert_computes("cvt.s8.u32 %d, 0x180", 0xffffffffffffff80);
    assert_computes("cvt.u8.s32 %r, -1", 0xff);
    assert_computes("cvt.sat.u8.s32 %r, -1", 0);
    assert_computes("cvt.sat.s64.u64 %d, -1", INT64_MAX);
    assert_computes("cvt.pack.sat.u8.s32.b32 %r, 300, -5, 0x1234", 0x1234ff00);
}

static void senseless_forms_have_no_handler(void **state)
{
    (void)state;
    assert_false(is_supported("rem.f32 %r, %r, %r"));
    assert_false(is_supported("add.ftz.s32 %r, %r, %r"));
    assert_false(is_supported("add.cc.u16 %h, %h, %h"));
    assert_false(is_supported("setp.s32 %p, %r, %r"));
    assert_false(is_supported("popc.sync.b32 %r, %r"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arithmetic_wraps_or_saturates),
        cmocka_unit_test(division_never_traps),
        cmocka_unit_test(carries_run_through_a_chain),
        cmocka_unit_test(shift_counts_are_clamped),
        cmocka_unit_test(bits_are_counted_and_found),
        cmocka_unit_test(fields_are_moved),
        cmocka_unit_test(conversions_extend_to_the_register),
        cmocka_unit_test(senseless_forms_have_no_handler),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
