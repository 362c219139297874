// Linked into the library directly, since the names of archives are hidden.
#include "api/exports.h"

#include "device/replay.h"

int InitializeInjectionNvtxExtension(const struct nvtxExtModuleInfo_t *module)
{
    return nvtx_attach(module);
}

void warpsan_replay(const char *path, bool shrinks)
{
    replay_file(path, shrinks);
}
