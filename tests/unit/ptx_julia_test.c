// A Julia kernel's parameters get the numbers that the user gave its arguments.
#include "support/ptx_text.h"

#define ARRAY "13CuDeviceArrayI7Float32Li1ELi1EE"

// `numbers` has a digit for each parameter.
static void expect_numbers(const char *name, const char *numbers)
{
    Arena arena = {0};
    const char *list = ".param .align 8 .b8 state[16]";
    for (size_t at = 1; numbers[at]; at++)
        list = arena_format(&arena, "%s, .param .u64 p%zu", list, at);
    PtxModule *module = module_from(
        arena_format(&arena, HEADER ".entry %s(%s) { ret; }\n.file 1 \"a.jl\"", name, list));
    char found[16] = "";
    for (size_t at = 0; numbers[at]; at++)
        found[at] = (char)('0' + module->functions[0]->parameters[at]->argument);
    assert_string_equal(found, numbers);
    ptx_module_free(module);
    arena_release(&arena);
}

static void arguments_without_data_keep_their_numbers(void **state)
{
    (void)state;
    expect_numbers("_Z4vadd" ARRAY "S1_S1_", "0123");
    expect_numbers("_Z1k3ValILi4EE" ARRAY "v5Int64", "024");
    expect_numbers("_Z3map3sin" ARRAY "S2_", "023");
    expect_numbers("_Z3map8Settings3sin" ARRAY, "013");
    expect_numbers("_Z1k8Periodic5TupleI" ARRAY "E", "02");
    expect_numbers("_Z1k5TupleIJEE4TypeI7Float64EP5UInt8", "03");
}

static void what_the_compiler_adds_has_no_number(void **state)
{
    (void)state;
    expect_numbers("_Z2_1" ARRAY, "001"); // a closure
    expect_numbers("_Z8gpu_copy16CompilerMetadataI11DynamicSizeE" ARRAY "S4_", "0012");
    expect_numbers("_Z8gpu_copy16CompilerMetadataI10StaticSizeI4_8__EE" ARRAY, "01");
    expect_numbers("chosen_by_the_user", "012");
}

static void broken_names_do_no_harm(void **state)
{
    (void)state;
    expect_numbers("_Z99k", "00");
    expect_numbers("_Z1k3FooI3BarIS9Z_99x", "01");
    expect_numbers("_Z1k" ARRAY ARRAY ARRAY, "03");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arguments_without_data_keep_their_numbers),
        cmocka_unit_test(what_the_compiler_adds_has_no_number),
        cmocka_unit_test(broken_names_do_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
