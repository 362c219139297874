// Runs computing instructions without the rest of the engine.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include "base/base.h"

#include <cmocka.h>

// The first result of the last of some PTX statements, cut to the size of its register. They may
// use %p (.pred), %h (.b16), %r (.b32) and %d (.b64), each also with the suffixes 0 to 3.
uint64_t computed(const char *statements);

// Whether the one statement has a handler.
bool is_supported(const char *statement);

#define assert_computes(statements, expected) assert_int_equal(computed(statements), expected)
