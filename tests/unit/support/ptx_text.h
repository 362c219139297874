// Modules and kernels made from text, for the tests of the ptx layer.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "ptx/kernel.h"

#define HEADER ".version 8.5\n.target sm_90a\n.address_size 64\n"

// The kernel k, with `body` on line 5.
#define KERNEL(body)                                                                        \
    HEADER ".entry k(.param .u64 a, .param .u64 b, .param .u32 n) { .shared .b8 tile[64]; " \
           ".reg .pred %p<9>; .reg .b16 %h<9>; .reg .b32 %r<9>; .reg .b64 %d<9>;\n" body "\n}"

static inline PtxModule *module_from(const char *text)
{
    PtxError error;
    PtxModule *module = ptx_module_parse(&(PtxText){text, strlen(text)}, 1, &error);
    assert_string_equal(error.message, "");
    return module;
}

// Free its `module` afterwards.
static inline PtxFunction *kernel_from(const char *text)
{
    PtxError error = {0};
    PtxFunction *kernel = ptx_find_function(module_from(text), "k");
    ptx_kernel(kernel, &error);
    assert_string_equal(error.message, "");
    return kernel;
}

static inline const PtxInstruction *last_with(const PtxFunction *function, PtxOpcode opcode)
{
    uint32_t at = function->instruction_count - 1;
    for (; function->instructions[at].opcode != opcode; at--)
        assert_int_not_equal(at, 0);
    return &function->instructions[at];
}
