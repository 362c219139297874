// How many checks the rewriter makes, and what it leaves alone. tests/e2e runs its results.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "gpu/rewrite/rewrite.h"

// The kernel `k` after the rewriter, with a limit of 40 registers.
static const char *rewrite(const char *directives, const char *body)
{
    static char text[1 << 16];
    snprintf(text, sizeof text,
             "// .version 1.0\r\n.version 5.0\r\n.target sm_60\r\n.address_size 64\r\n"
             ".entry k(.param .u64 p) %s { .reg .b64 a<9>; .reg .b32 r<9>; .reg .pred q;\n"
             ".shared .align 4 .b8 tile[64]; ld.param.u64 a0, [p]; %s ret; }",
             directives, body);
    PtxError error;
    PtxModule *module = ptx_module_parse(&(PtxText){text, strlen(text)}, 1, &error);
    assert_non_null(module);
    RegisterLimit limit = {ptx_find_function(module, "k"), 40};
    RewriteOptions options = {{UINT64_C(1) << 45, 28, 64}, 1, 0, &limit, 1};
    Rewritten result;
    assert_true(rewrite_module(&result, module, 1, &options, &error));
    assert_non_null(strstr(result.units[0], "\n.version 6.3\n.target sm_60"));
    snprintf(text, sizeof text, "%s", strstr(result.units[0], ".entry k("));
    rewritten_release(&result);
    ptx_module_free(module);
    return text;
}

static unsigned count(const char *text, const char *part)
{
    unsigned found = 0;
    while ((text = strstr(text, part)) && text++)
        found++;
    return found;
}

static unsigned branches(const char *body)
{
    return count(rewrite("", body), "bra $wsfull");
}

static void a_run_of_accesses_shares_a_branch(void **state)
{
    (void)state;
    assert_int_equal(
        branches("ld.global.u32 r0, [a0]; add.s64 a1, a0, 64; st.global.u32 [a1], r0;"), 1);
    assert_int_equal(
        branches("ld.global.u32 r0, [a0]; add.s64 a0, a0, 64; st.global.u32 [a0], r0;"), 2);
    assert_int_equal(branches("ld.global.u32 r0, [a0]; bar.sync 0; st.global.u32 [a0], r0;"), 2);
}

static void loads_of_pointers_move_up_but_not_over_a_store(void **state)
{
    (void)state;
    assert_int_equal(
        branches("ld.u64 a1, [a0]; ld.u32 r0, [a1]; ld.u64 a2, [a0+8]; ld.u32 r1, [a2];"), 2);
    assert_int_equal(
        branches("ld.u64 a1, [a0]; st.u32 [a1], 0; ld.u64 a2, [a0+8]; ld.u32 r1, [a2];"), 3);
}

static void only_what_is_certain_goes_unchecked(void **state)
{
    (void)state;
    assert_int_equal(branches("st.shared.u32 [tile+60], 0;"), 0);
    assert_int_equal(branches("st.shared.u32 [tile+64], 0;"), 1);
    assert_int_equal(branches("st.shared.u32 [tile+2], 0;"), 1);
    assert_int_equal(branches("mov.u32 r0, tile; st.shared.u32 [r0], 0; bar.sync 0;"
                              "ld.shared.u32 r1, [r0];"),
                     1);
    assert_int_equal(branches("mov.u32 r0, tile; @q bra over; st.shared.u32 [r0], 0;"
                              "over: ld.shared.u32 r1, [r0];"),
                     2);
}

static void a_kernel_keeps_its_own_register_limit(void **state)
{
    (void)state;
    assert_int_equal(count(rewrite("", ""), ".maxnreg 40"), 1);
    assert_int_equal(count(rewrite(".maxnreg 24", ""), ".maxnreg"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_of_accesses_shares_a_branch),
        cmocka_unit_test(loads_of_pointers_move_up_but_not_over_a_store),
        cmocka_unit_test(only_what_is_certain_goes_unchecked),
        cmocka_unit_test(a_kernel_keeps_its_own_register_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
