// What the driver library exports besides the driver's calls.
#pragma once

#include "api/nvtx.h"
#include "base/base.h"

#pragma GCC visibility push(default)

// NVTX looks for this in the library that NVTX_INJECTION64_PATH names.
int InitializeInjectionNvtxExtension(const struct nvtxExtModuleInfo_t *module);

// For the program in src/standalone.
void warpsan_replay(const char *path, bool shrinks);

#pragma GCC visibility pop
