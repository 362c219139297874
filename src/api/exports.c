// Linked into the library directly, since the names of archives are hidden.
#include "api/exports.h"

#include "device/replay.h"
#include "report/channel.h"

int InitializeInjectionNvtxExtension(const struct nvtxExtModuleInfo_t *module)
{
    return nvtx_attach(module);
}

void warpsan_replay(const char *path, bool shrinks)
{
    replay_file(path, shrinks);
}

void warpsan_count_unchecked(const char *kernel, const char *reason)
{
    report_notice("%s", reason);
    report_unchecked_launch(kernel);
}
