// The CPU engine as the "real driver" of the GPU engine. It runs the rewritten PTX and keeps quiet,
// so that every finding in a report is the GPU engine's. It saves the PTX that it is given in the
// folder $PRETENDED_GPU_PTX. With $PRETENDED_GPU_MIB it can map only that much memory.
#include <stdio.h>
#include <stdlib.h>

#include "api/call.h"
#include "base/map.h"
#include "base/settings.h"
#include "device/model.h"
#include "gpu/driver.h"
#include "ptx/module.h"
#include "report/channel.h"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's names
void __wrap_report_checked_launch(void);
void __wrap_report_pending_launches(int change);
void __wrap_report_notice(const char *format, ...);
void __wrap_report_finding(Finding *finding);
typeof(ptx_module_parse) __wrap_ptx_module_parse, __real_ptx_module_parse;
typeof(call_dispatch) __wrap_call_dispatch, __real_call_dispatch;

void __wrap_report_checked_launch(void)
{
}

void __wrap_report_pending_launches(int change)
{
    (void)change;
}

void __wrap_report_notice(const char *format, ...)
{
    (void)format;
}

void __wrap_report_finding(Finding *finding)
{
    fprintf(stderr, "the pretended GPU objects: %s (%s)\n", finding->message,
            finding->sites && finding->sites->ptx ? finding->sites->ptx : "on the host");
    finding_free(finding);
}

PtxModule *__wrap_ptx_module_parse(const PtxText *units, size_t count, PtxError *error)
{
    const char *folder = getenv("PRETENDED_GPU_PTX");
    for (const PtxText *unit = units; folder && unit < units + count; unit++) {
        char path[4096];
        snprintf(path, sizeof path, "%s/%s%llx.ptx", folder, count > 1 ? "unit-" : "",
                 (unsigned long long)hash_bytes(unit->text, unit->size, 0));
        FILE *file = fopen(path, "w");
        fwrite(unit->text, 1, unit->size, file);
        fclose(file);
    }
    return __real_ptx_module_parse(units, count, error);
}

uint64_t __wrap_call_dispatch(uint32_t number, uint64_t *words, const void *from, void *result)
{
    static uint64_t mapped;
    const char *limit = getenv("PRETENDED_GPU_MIB");
    uint64_t total = limit ? strtoull(limit, NULL, 10) << 20 : 0;
    if (number == ENTRY_cuCtxSetLimit && (CUlimit)words[0] == CU_LIMIT_STACK_SIZE)
        fprintf(stderr, "the pretended GPU has stacks of %zu bytes\n", (size_t)words[1]);
    if (limit && number == ENTRY_cuMemGetInfo_v2) {
        *(size_t *)words[0] = total - mapped;
        *(size_t *)words[1] = total;
        return CUDA_SUCCESS;
    }
    if (number == ENTRY_cuMemAddressReserve && words[1] > DEVICE_MEMORY)
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (limit && number == ENTRY_cuMemCreate && words[1] > total - mapped)
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (limit && (number == ENTRY_cuMemMap || number == ENTRY_cuMemUnmap))
        mapped += number == ENTRY_cuMemMap ? words[1] : -words[1];
    return __real_call_dispatch(number, words, from, result);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

__attribute__((constructor)) static void behave_like_hardware(void)
{
    Settings *own = settings();
    own->check_races = own->check_sync = own->check_init = own->leaks = false;
    own->engine = ENGINE_CPU;
    own->kernels = own->excluded_kernels = NULL;
}

__attribute__((visibility("default"))) uint64_t pretended_runtime(uint32_t number, uint64_t *words,
                                                                  const void *from, void *result);
uint64_t pretended_runtime(uint32_t number, uint64_t *words, const void *from, void *result)
{
    return call_dispatch(number, words, from, result);
}
