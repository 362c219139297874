// The user's numbers of the parameters of Numba's and Triton's kernels.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "ptx/python.h"

#define KERNEL "_ZN8__main__6kernelB2v1B4cw51E"
#define VECTOR "5ArrayIfLi1E1C7mutable7alignedE"

// `expected` has a digit for each parameter; 0 is one that was left alone.
static void check_numba(const char *name, const char *expected)
{
    PtxVariable variables[32] = {0}, *parameters[32];
    PtxFunction kernel = {
        .name = name, .parameters = parameters, .parameter_count = (uint32_t)strlen(expected)};
    for (uint32_t at = 0; at < kernel.parameter_count; at++)
        parameters[at] = &variables[at];
    ptx_number_numba_arguments(&kernel);
    char numbers[33] = "";
    for (uint32_t at = 0; at < kernel.parameter_count; at++)
        numbers[at] = (char)('0' + variables[at].argument);
    assert_string_equal(numbers, expected);
}

static void numba_flattens_its_types(void **state)
{
    (void)state;
    check_numba(KERNEL "d" VECTOR "Dhx", "1222222234");
    check_numba(KERNEL "5ArrayI10complex128Li2E1F7mutable7alignedE9complex64b", "111111111223");
    check_numba(KERNEL "8UniTupleIxLi3EE5TupleId" VECTOR "Ei", "111222222223");
}

static void numba_names_that_do_not_add_up_change_nothing(void **state)
{
    (void)state;
    check_numba(KERNEL VECTOR, "000");
    check_numba(KERNEL "99ArrayIfLi", "00");
    check_numba(KERNEL "5TupleI5TupleI", "0");
    check_numba("plain", "0");
}

static void triton_names_its_parameters(void **state)
{
    (void)state;
    PtxVariable given = {.name = "k_param_1_argument_4", .argument = 2},
                scratch = {.name = "my_argument_9_param_2", .argument = 3};
    PtxFunction kernel = {.parameters = (PtxVariable *[]){&given, &scratch}, .parameter_count = 2};
    ptx_number_triton_arguments(&kernel);
    assert_int_equal(given.argument, 4);
    assert_int_equal(scratch.argument, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numba_flattens_its_types),
        cmocka_unit_test(numba_names_that_do_not_add_up_change_nothing),
        cmocka_unit_test(triton_names_its_parameters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
