// Handlers for the forms that kernels execute most, which work on all lanes at once.
#pragma once

#include "cpu/compute/meanings.h"
#include "cpu/op.h"

// NULL if this form has none. The handler does not use `detail`.
Handler *specialized_handler(const Meaning *meaning, const OpDetail *detail);
