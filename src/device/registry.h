// What a program's constructors tell the runtime: which host addresses stand for which kernels and
// variables of its built-in modules.
#pragma once

#include "device/module.h"

void registry_add_kernel(Module *module, const void *stub, const char *name);
void registry_add_variable(Module *module, const void *symbol, const char *name);
void registry_add_managed_variable(Module *module, void **pointer, const char *name);

// The module's code is about to be unmapped, or the program is ending. What has been used stays
// usable, for the sake of later destructors.
void registry_retire(Module *module);

// `name` is a kernel's handle or, for the runtime, the address of its host stub.
CUresult registry_find_kernel(uint64_t name, Kernel **kernel);
CUresult registry_find_variable(const void *symbol, Allocation **variable);
