// NVTX's memory extension (nvToolsExtMem.h), through which a program declares its own pools.
#pragma once

struct nvtxExtModuleInfo_t;

// Fills in the extension's table of functions. Returns 0 for any other extension.
int nvtx_attach(const struct nvtxExtModuleInfo_t *module);
