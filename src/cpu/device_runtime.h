// The calls of cuda_device_runtime_api.h that kernels make.
#pragma once

#include "cpu/builtins.h"

Builtin *device_runtime_find(const char *name); // or NULL
