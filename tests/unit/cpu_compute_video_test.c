// The video instructions, above all the forms in which a Hopper GPU departs from the PTX ISA.
#include "support/computed.h"

static void results_merge_into_a_part(void **state)
{
    (void)state;
    assert_computes("mov.b32 %r0, 0x1234; vadd.u32.u32.u32 %r.h1, %r0, %r0, %r0", 0x24681234);
    assert_computes("mov.b32 %r0, 0x1234; vadd.u32.u32.u32.sat %r.b2, %r0, %r0, %r0", 0x00ff1234);
    assert_computes("mov.b32 %r0, 0x1234; vsub.s32.u32.u32.sat %r.b3, %r1, %r0, %r0", 0x80001234);
}

static void the_intermediate_result_has_34_bits(void **state)
{
    (void)state;
    assert_computes("mov.b32 %r0, -1; vadd.u32.u32.u32.sat %r, %r0, %r0", UINT32_MAX);
    assert_computes("mov.b32 %r0, -1; vadd.u32.u32.u32.min %r, %r0, %r0, %r0", UINT32_MAX);
    assert_computes("mov.b32 %r0, 31; vshl.s32.u32.u32.sat.clamp %r, %r0, %r0", INT32_MAX);
    assert_computes("mov.b32 %r0, -1; vset.s32.s32.eq.max %r, %r0, %r0, %r0", UINT32_MAX);
}

static void vmad_keeps_the_whole_product(void **state)
{
    (void)state;
    assert_computes("mov.b32 %r0, -1; vmad.u32.u32.u32.sat %r, %r0, %r0, %r0", UINT32_MAX);
    assert_computes("mov.b32 %r0, -1; vmad.u32.u32.u32.shr7 %r, %r1, %r1, %r0", 0x01ffffff);
    assert_computes("mov.b32 %r0, -1; vmad.s32.u32.u32.sat %r, -%r0, %r0, %r1", 0x80000000);
}

static void selectors_reach_both_registers(void **state)
{
    (void)state;
    assert_computes("mov.b32 %r0, 0x04030201; vadd4.u32.u32.u32 %r, %r0.b0123, %r1, %r1",
                    0x01020304);
    assert_computes("mov.b32 %r0, 0x00050003; vavrg2.u32.u32.u32.add %r, %r1.h32, %r0.h00, %r1", 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_merge_into_a_part),
        cmocka_unit_test(the_intermediate_result_has_34_bits),
        cmocka_unit_test(vmad_keeps_the_whole_product),
        cmocka_unit_test(selectors_reach_both_registers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
