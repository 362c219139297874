// Names appear as the user wrote them.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "cli/names.h"

static void names_lose_their_parameters(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"plain", "plain"},
        {"_Z4scanPi", "scan"},
        {"_ZN4math5scaleIfLi4EEEvPT_", "math::scale<float, 4>"},
        {"_ZZ9transposePfE4tile", "tile"},
        {"_ZZ4mainENKUliE_clEi", "main::{lambda(int)#1}::operator()"},
        {"_ZN14_INTERNAL_a_cu4helpEv", "help"},
        {"_Z5scan_13CuDeviceArrayI7Float32Li1ELi1EE", "scan!"},
        {"_Z8gpu_copy16CompilerMetadataI11DynamicSizeE13CuDeviceArrayI5Int64Li1ELi1EE", "copy"},
        {"_Z8gpu_copy13CuDeviceArrayI5Int64Li1ELi1EE", "gpu_copy"},
        {"julia_add_up__15270", "add_up!"},
        {"julia_set_2", "julia_set_2"},
        {"chpl_gpu_kernel_Stencil_line_12_", "the loop at Stencil.chpl:12"},
        {"_ZN8__main__10differenceB2v1B4cw51E5ArrayIfLi1EE", "difference"},
        {"__nv_static_25__b59d47b9_4_m_cu_d6c5df32__Z4scanPi", "scan"},
        {"__nv_static_99_cut", "__nv_static_99_cut"},
        {"_Z99broken", "_Z99broken"},
    };
    Arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(demangle(&arena, cases[i][0]), cases[i][1]);
    arena_release(&arena);
}

static void only_quoted_names_are_demangled(void **state)
{
    (void)state;
    Arena arena = {0};
    assert_string_equal(demangle_quoted(&arena, "`_Z1fv` and `x`, _Z1gv, `_Z1hi` `_Z1k"),
                        "`f` and `x`, _Z1gv, `h` `_Z1k");
    assert_string_equal(demangle_quoted(&arena, "`__nv_static_5_ab_cu_counter`"), "`counter`");
    arena_release(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_lose_their_parameters),
        cmocka_unit_test(only_quoted_names_are_demangled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
