// The parser: operands, scopes, initializers, locations, linking, and what it refuses.
#include "support/ptx_text.h"

static void last_operands_have_their_types(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        PtxType type;
        uint64_t value;
    } cases[] = {
        {KERNEL("shl.b64 %d0, %d1, 3;"), PTX_U32, 3},
        {KERNEL("mad.wide.s32 %d0, %r0, %r1, -1;"), PTX_S64, UINT64_MAX},
        {KERNEL("add.s16 %h0, %h1, -2;"), PTX_S16, 0xfffe},
        {KERNEL("mov.f32 %r0, 1.5;"), PTX_F32, 0x3fc00000},
        {KERNEL("mov.b32 %r0, 0f7FC00001;"), PTX_B32, 0x7fc00001},
        {KERNEL("mov.f64 %d0, -25e-1;"), PTX_F64, 0xc004000000000000},
        {KERNEL("mov.f64 %d0, .5e+1;"), PTX_F64, 0x4014000000000000},
        {KERNEL("#line 9 \"{.ptx\"\n# 10 \"k.ptx\" 2\nmov.f32 %r0, .5;"), PTX_F32, 0x3f000000},
        {KERNEL("mov.u32 %r0, (-1 < 0) + 2 * (-1 < 0U) + 4 * (1.5 >= 1.5);"), PTX_U32, 5},
        {KERNEL("mov.pred %p0, -1;"), PTX_PRED, 1},
        {KERNEL("mov.u32 %r0, (1 << 4) + 010 * 2 - (3 > 2 ? WARP_SZ / 8 : 0);"), PTX_U32, 28},
        {KERNEL("mov.b64 %d0, {%r0, 7};"), PTX_B32, 7},
        {KERNEL(".reg .b128 q; mov.b128 q, {%d0, 9};"), PTX_B64, 9},
        {KERNEL("slct.b64.f32 %d0, %d1, %d2, 0f3F800000;"), PTX_F32, 0x3f800000},
        {KERNEL("st.global.b8 [ %d0 + 0 ], { 257 };"), PTX_B8, 1},
        {KERNEL("cp.async.cg.shared.global [%r0], [%d0], 16, 4;"), PTX_U32, 4},
        {KERNEL("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%r0, %r1, %r2, %r3}, %d0, "
                "%d1, %p0, 1, 1, 0, 1;"),
         PTX_S32, 1},
        {KERNEL("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%d0, {%r0, %r1}], [8];"),
         PTX_U64, 8},
    };
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        PtxFunction *kernel = kernel_from(cases[at].text);
        const PtxOperand *leaves[PTX_MOST_LEAVES];
        uint32_t count = ptx_leaves(kernel->instructions, leaves);
        const PtxOperand *last = leaves[count - 1];
        assert_int_equal(last->type, cases[at].type);
        assert_int_equal(last->value, cases[at].value);
        assert_true(last->is_read && !last->is_written);
        ptx_module_free(kernel->module);
    }
}

static PtxError failure_of(const char *text, size_t size)
{
    PtxError error;
    PtxModule *module = ptx_module_parse(&(PtxText){text, size}, 1, &error);
    if (module && ptx_find_function(module, "k"))
        ptx_kernel(ptx_find_function(module, "k"), &error);
    ptx_module_free(module);
    return error;
}

static void faults_are_named(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        PtxStatus status;
        const char *part;
    } cases[] = {
        {KERNEL("add.s32 %r0, %r1;"), PTX_MALFORMED, "line 5, in k: `add.s32` does not take 2"},
        {KERNEL("add.s64 %d0, %r1, 1;"), PTX_MALFORMED, "operand 2 of `add.s64` is too narrow"},
        {KERNEL("add.s32 %d0, %r1, 1;"), PTX_MALFORMED, "too wide"},
        {KERNEL("add.s32 4, %r1, 1;"), PTX_MALFORMED, "must be a register"},
        {KERNEL("mov.b32 %r9, 1;"), PTX_MALFORMED, "`%r9` is not declared"},
        {KERNEL("ld.v4.b32 {%r0, %r1}, [%d0];"), PTX_MALFORMED, "must have 4 elements"},
        {KERNEL("atom.cas.b32 %r0, [%d0], 1;"), PTX_MALFORMED, "does not take 3"},
        {KERNEL("@%r0 ret;"), PTX_MALFORMED, "guard"},
        {KERNEL("{ L: ret; } bra L;"), PTX_MALFORMED, "line 5, in k: there is no label `L`"},
        {KERNEL("mov.b32 %r0, 1 / 0;"), PTX_MALFORMED, "divided by zero"},
        {".version 1.4\n.target sm_10, map_f64_to_f32\n"
         ".entry k() { .reg .f64 %d; add.f64 %d, %d, %d; }",
         PTX_UNSUPPORTED, "`add.f64`"},
        {KERNEL("frob.b32 %r0;"), PTX_UNSUPPORTED, "`frob.b32`"},
        {KERNEL("add.odd.s32 %r0, 1, 1;"), PTX_UNSUPPORTED, "`.odd`"},
        {KERNEL("mov.b32 %r0, %newer;"), PTX_UNSUPPORTED, "`%newer`"},
        {HEADER ".entry k() .newer 1, 2 { }", PTX_UNSUPPORTED, "in k: the directive `.newer`"},
        {HEADER ".entry other() .newer 1, 2 { } .entry k() { }", PTX_FINE, ""},
        {HEADER ".func f(.param .b32 x);\n.entry k() { call f; }", PTX_MALFORMED, "1 parameters"},
        {HEADER ".global .b8 x[2] = {1, 2, 3};", PTX_MALFORMED, "too many initial values"},
        {HEADER ".global .b8 x[1 << 40][1 << 40];", PTX_UNSUPPORTED, "larger than"},
        {HEADER ".global .b8 x; .global .b8 x;", PTX_MALFORMED, "defined twice"},
        {HEADER ".entry k() {\n{ }", PTX_MALFORMED, "line 4: this `{` is never closed"},
        {"", PTX_MALFORMED, "expected `.version`"},
    };
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        PtxError error = failure_of(cases[at].text, strlen(cases[at].text));
        if (error.status != cases[at].status || !strstr(error.message, cases[at].part))
            fail_msg("wanted \"%s\", got \"%s\"", cases[at].part, error.message);
    }
}

static void a_body_that_is_cut_anywhere_is_refused(void **state)
{
    (void)state;
    const char *text = KERNEL("/* c */ .pragma \"x\"; .const .b8 c[] = {1}; L: @%p0 bra L;");
    for (size_t size = strlen(HEADER) + 1; size < strlen(text); size++)
        assert_int_not_equal(failure_of(text, size).status, PTX_FINE);
    assert_int_equal(failure_of(text, strlen(text)).status, PTX_FINE);
}

static void inner_scopes_hide_registers_and_labels(void **state)
{
    (void)state;
    PtxFunction *kernel = kernel_from(
        KERNEL("L: mov.b32 %r1, 0; { .reg .b32 %r1; bra L; mov.b32 %r1, 0; L: } @%p0 bra L;"));
    const PtxInstruction *code = kernel->instructions;
    assert_int_not_equal(code[0].operands->index, code[2].operands->index);
    assert_int_equal(code[1].operands->index, 3);
    assert_int_equal(code[3].operands->index, 0);
    assert_int_equal(code[4].opcode, PTX_RET);
    ptx_module_free(kernel->module);
}

static void initializers_give_bytes_and_relocations(void **state)
{
    (void)state;
    PtxModule *module = module_from(HEADER ".global .u8 x[][3] = {{1}, {2, -1}};\n"
                                           ".global .u8 p[4] = {0xFF00(generic(x)+2), 0xFF00(513)};"
                                           ".func f() {\n .const .u64 inner = f; nonsense; }");
    const PtxVariable *x = ptx_find_variable(module, "x"), *p = ptx_find_variable(module, "p");
    assert_int_equal(x->size, 6);
    assert_memory_equal(x->initial, "\1\0\0\2\xff", 5);
    assert_ptr_equal(p->relocations->variable, x);
    assert_int_equal(p->relocations->addend, 2);
    assert_int_equal(p->relocations->shift, 8);
    assert_int_equal(p->initial[1], 2);
    assert_ptr_equal(module->variables[2]->relocations->function, ptx_find_function(module, "f"));
    ptx_module_free(module);
}

static void locations_follow_inlining(void **state)
{
    (void)state;
    PtxFunction *kernel =
        kernel_from(KERNEL(".loc 1 7 1\n.loc 1 3 2, function_name S+1, inlined_at 1 7 1\n"
                           ".loc 1 2 2, function_name S, inlined_at 1 3 2\nret;") //
                    ".file 1 \"a\\\\b\\303\\251.cu\"\n"
                    ".section .debug_str { S: .b8 102,103,0 }");
    const PtxLocation *location = kernel->instructions->location;
    assert_string_equal(location->file, "a\\b\303\251.cu");
    assert_string_equal(location->function, "fg");
    assert_string_equal(location->inlined_at->function, "g");
    assert_int_equal(location->inlined_at->inlined_at->line, 7);
    ptx_module_free(kernel->module);
}

static void julia_chains_survive_crlf_and_a_byte_order_mark(void **state)
{
    (void)state;
    PtxFunction *kernel = kernel_from(
        "\xef\xbb\xbf.version 8.5\r\n.target sm_80\r\n.entry k(.param .align 8 .b8 s[16])\r\n{\r\n"
        ".loc 2 39 0 // base.jl:39 @[ none:0 @[ array.jl:96 @[ /my dir/scan.jl:60 ] ] ]\r\n"
        "ret;\r\n}\r\n.file 2 \"base.jl\"");
    const PtxLocation *outer = kernel->instructions->location->inlined_at->inlined_at;
    assert_string_equal(outer->file, "/my dir/scan.jl");
    assert_int_equal(outer->line, 60);
    assert_int_equal(kernel->instructions->line, 6);
    assert_int_equal(kernel->module->language, PTX_FROM_JULIA);
    assert_int_equal(kernel->parameters[0]->argument, 0);
    ptx_module_free(kernel->module);
}

static void register_parameters_become_variables(void **state)
{
    (void)state;
    PtxFunction *kernel = kernel_from(HEADER ".func (.reg .b32 y) f(.reg .b32 x) { not.b32 y, x; }"
                                             ".entry k() { .reg .b32 r; call (r), f, (5); }");
    const PtxOpcode caller[] = {PTX_ST, PTX_CALL, PTX_LD, PTX_RET};
    const PtxOpcode callee[] = {PTX_LD, PTX_NOT, PTX_ST, PTX_RET};
    for (size_t at = 0; at < COUNT_OF(caller); at++) {
        assert_int_equal(kernel->instructions[at].opcode, caller[at]);
        assert_int_equal(kernel->module->functions[0]->instructions[at].opcode, callee[at]);
    }
    ptx_module_free(kernel->module);
}

static void units_are_linked(void **state)
{
    (void)state;
    const char *first = HEADER ".extern .global .b32 e; .weak .global .b8 w = 1; .global .b8 own;"
                               ".extern .func f(); .visible .entry k() { call f; }";
    const char *second = HEADER ".visible .global .b32 e; .visible .global .b8 w = 2;"
                                ".global .b8 own; .weak .func f() { exit; }";
    PtxError error;
    PtxModule *module =
        ptx_module_parse((PtxText[]){{first, strlen(first)}, {second, strlen(second)}}, 2, &error);
    assert_int_equal(module->variable_count, 4);
    assert_false(ptx_find_variable(module, "e")->is_undefined);
    assert_int_equal(*ptx_find_variable(module, "w")->initial, 2);
    const PtxKernel *kernel = ptx_kernel(ptx_find_function(module, "k"), &error);
    assert_int_equal(kernel->functions[1]->instructions->opcode, PTX_EXIT);
    ptx_module_free(module);
}

static void kernels_reach_pointers_that_other_bodies_take(void **state)
{
    (void)state;
    PtxFunction *entry = kernel_from(
        HEADER ".extern .shared .align 4 .b8 rest[]; .shared .b8 unused[9];"
               ".func f() { .shared .b8 s[3]; st.shared.b8 [s], 1; st.shared.b8 [rest], 1; }"
               ".func g() { nonsense; } .entry other() { mov.u64 r, f; call g; }"
               ".entry k() { .reg .b64 r; P: .callprototype _ (); call r, P; }");
    const PtxKernel *kernel = ptx_kernel(entry, &(PtxError){0});
    assert_int_equal(kernel->function_count, 2);
    assert_int_equal(kernel->static_shared_size, 3);
    assert_int_equal(kernel->shared[1].offset, 16);
    ptx_module_free(entry->module);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(last_operands_have_their_types),
        cmocka_unit_test(faults_are_named),
        cmocka_unit_test(a_body_that_is_cut_anywhere_is_refused),
        cmocka_unit_test(inner_scopes_hide_registers_and_labels),
        cmocka_unit_test(initializers_give_bytes_and_relocations),
        cmocka_unit_test(locations_follow_inlining),
        cmocka_unit_test(julia_chains_survive_crlf_and_a_byte_order_mark),
        cmocka_unit_test(register_parameters_become_variables),
        cmocka_unit_test(units_are_linked),
        cmocka_unit_test(kernels_reach_pointers_that_other_bodies_take),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
