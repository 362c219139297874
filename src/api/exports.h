// What the driver library exports besides the driver's calls.
#pragma once

#include "api/nvtx.h"
#include "base/base.h"

#pragma GCC visibility push(default)

// NVTX looks for this in the library that NVTX_INJECTION64_PATH names.
int InitializeInjectionNvtxExtension(const struct nvtxExtModuleInfo_t *module);

// For the program in src/standalone.
void warpsan_replay(const char *path, bool shrinks);

// For a client's glue that does a kernel's work some other way. The reason is printed once.
void warpsan_count_unchecked(const char *kernel, const char *reason);

#pragma GCC visibility pop
