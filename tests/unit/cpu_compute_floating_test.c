// The rules that the PTX ISA spells out for floating-point instructions.
#include "cpu/compute/compute.h"
#include "support/computed.h"

static void results_round_as_asked(void **state)
{
    (void)state;
    assert_computes("add.rn.f32 %r, 1.0, 0f33800000", 0x3f800000);
    assert_computes("add.rp.f32 %r, 1.0, 0f00000001", 0x3f800001);
    assert_computes("add.rm.f32 %r, 1.0, -1.0", 0x80000000);
    assert_computes("mul.rz.f32 %r, 0f7f7fffff, 2.0", 0x7f7fffff);
    assert_computes("fma.rm.f32 %r, 1.0, 1.0, 0f80000001", 0x3f7fffff);
    assert_computes("fma.rn.f32 %r, 0f3f800001, 0f3f7ffffe, -1.0", 0xa8800000);
    assert_computes("div.rp.f64 %d, 1.0, 3.0", 0x3fd5555555555556);
    assert_computes("add.rp.f32 %r, 1.0, 1.0; add.f32 %r, 1.0, 0f00000001", 0x3f800000);
}

static void modifiers_flush_and_clamp(void **state)
{
    (void)state;
    assert_computes("add.f32 %r, 0f00000001, 0f00000001", 2);
    assert_computes("add.ftz.f32 %r, 0f00000001, 0f00000001", 0);
    assert_computes("mul.ftz.f32 %r, 0f80800000, 0.5", 0x80000000);
    assert_computes("add.sat.f32 %r, 1.0, 1.0", 0x3f800000);
    assert_computes("add.sat.f32 %r, 0f7fc00000, 1.0", 0);
    assert_computes("mov.b16 %h, 0xbc00; fma.rn.relu.f16 %h, %h, %h, %h", 0);
}

static void nan_and_zero_follow_their_rules(void **state)
{
    (void)state;
    assert_computes("sqrt.rn.f32 %r, -1.0", 0x7fffffff);
    assert_computes("div.rn.f64 %d, 0.0, 0.0", 0xfff8000000000000);
    assert_computes("min.f32 %r, 0f7fc00000, 1.0", 0x3f800000);
    assert_computes("min.NaN.f32 %r, 0f7fc00000, 1.0", 0x7fffffff);
    assert_computes("min.f32 %r, 0f00000000, 0f80000000", 0x80000000);
    assert_computes("max.xorsign.abs.f32 %r, -2.0, 1.0", 0xc0000000);
    assert_computes("max.abs.f32 %r, 1.0, 2.0, -4.0", 0x40800000);
    assert_computes("setp.ne.f32 %p, 0f7fc00000, 1.0", false);
    assert_computes("setp.neu.f32 %p, 0f7fc00000, 1.0", true);
    assert_computes("testp.normal.f32 %p, 0.0", true);
    assert_computes("slct.u32.f32 %r, 1, 2, 0f80000000", 1);
    assert_computes("slct.u32.f32 %r, 1, 2, 0f7fc00000", 2);
}

static void approximations_are_exact_where_programs_expect_it(void **state)
{
    (void)state;
    assert_computes("ex2.approx.f32 %r, 10.0", 0x44800000);
    assert_computes("ex2.approx.f32 %r, -149.0", 1);
    assert_computes("ex2.approx.f32 %r, 0fff800000", 0);
    assert_computes("lg2.approx.f32 %r, 1024.0", 0x41200000);
    assert_computes("cos.approx.f32 %r, 0.0", 0x3f800000);
    assert_computes("sin.approx.f32 %r, 0f80000000", 0x80000000);
    assert_computes("tanh.approx.f32 %r, 0f00000001", 1);
    assert_computes("div.approx.f32 %r, 0f7f000000, 0f7f000000", 0);
    assert_computes("rcp.approx.ftz.f64 %d, 0d7ff8000000000000", 0x7fffffff00000000);
}

static void conversions_to_integers_saturate(void **state)
{
    (void)state;
    assert_computes("cvt.rni.s32.f32 %r, 2.5", 2);
    assert_computes("cvt.rmi.s32.f32 %r, -0.5", UINT32_MAX);
    assert_computes("cvt.rzi.u32.f32 %r, -5.0", 0);
    assert_computes("cvt.rzi.s32.f32 %r, 1e20", INT32_MAX);
    assert_computes("cvt.rzi.s32.f32 %r, 0f7fc00000", 0);
    assert_computes("cvt.rzi.s32.f64 %r, 0d7ff8000000000000", 0x80000000);
    assert_computes("cvt.rzi.u64.f32 %d, 0f7fc00000", 0x8000000000000000);
}

static void narrow_formats_round_once(void **state)
{
    (void)state;
    assert_computes("cvt.rn.f16.f32 %h, 65520.0", 0x7c00);
    assert_computes("cvt.rz.f16.f32 %h, 65520.0", 0x7bff);
    assert_computes("cvt.rn.satfinite.f16.f32 %h, 0f7f800000", 0x7bff);
    assert_computes("cvt.rn.f16.f32 %h, 0f33000001", 1);
    assert_computes("cvt.rn.f16.f64 %h, 0d3ff0020000000001", 0x3c01);
    assert_computes("cvt.rn.bf16.u64 %h, 0x8080000000000001", 0x5f01);
    assert_computes("cvt.rna.tf32.f32 %r, 0f3f801000", 0x3f802000);
    assert_computes("cvt.rn.f16x2.f32 %r, 1.0, 2.0", 0x3c004000);
    assert_computes("cvt.rn.satfinite.e4m3x2.f32 %h, 1000.0, -1.0", 0x7eb8);
    assert_computes("mov.b16 %h, 0x7f7e; cvt.rn.f16x2.e4m3x2 %r, %h", 0x7fff5f00);
}

static void only_shared_memory_adds_subnormals(void **state)
{
    (void)state;
    assert_int_equal(compute_atomic(PTX_MOD_ADD, PTX_F32, true, 1, 1, 0), 2);
    assert_int_equal(compute_atomic(PTX_MOD_ADD, PTX_F32, false, 1, 1, 0), 0);
    assert_int_equal(compute_atomic(PTX_MOD_ADD, PTX_F16X2, false, 0x10001, 1, 0), 0x10002);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_round_as_asked),
        cmocka_unit_test(modifiers_flush_and_clamp),
        cmocka_unit_test(nan_and_zero_follow_their_rules),
        cmocka_unit_test(approximations_are_exact_where_programs_expect_it),
        cmocka_unit_test(conversions_to_integers_saturate),
        cmocka_unit_test(narrow_formats_round_once),
        cmocka_unit_test(only_shared_memory_adds_subnormals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
