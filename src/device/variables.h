// The memory of a module's global, constant and managed variables.
#pragma once

#include "device/module.h"

// Gives each its address and first value, in the current context. The module's instances share the
// managed ones.
CUresult variables_create(Module *module, PtxModule *ptx);

// `ptx` is no longer among the module's instances.
void variables_free(const Module *module, const PtxModule *ptx);
