// Calls that hand out other functions.
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "api/call.h"
#include "clients/libraries.h"
#include "report/channel.h"

// A function's first revision has its plain name, and the nth has the suffix _vn.
static const struct {
    const char *name;
    int version;
} revisions[] = {
#define REVISION(name, version) {#name, version},
#include "driver_revisions.def"
#undef REVISION
};

static void *entry_with(const char *name, unsigned revision, const char *suffix)
{
    char full[128];
    if (revision > 1)
        snprintf(full, sizeof full, "%s_v%u%s", name, revision, suffix);
    else
        snprintf(full, sizeof full, "%s%s", name, suffix);
    return driver_entry(full);
}

static CUdriverProcAddressQueryResult look_up(const char *name, void **function, int version,
                                              bool per_thread)
{
    unsigned known = 0, revision = 0;
    for (size_t at = 0; at < COUNT_OF(revisions); at++) {
        if (strcmp(revisions[at].name, name) == 0) {
            known++;
            revision += revisions[at].version <= version;
        }
    }
    *function = NULL;
    if (known && !revision)
        return CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
    const char *suffixes[] = {"_ptsz", "_ptds", ""};
    for (size_t at = per_thread ? 0 : 2; at < COUNT_OF(suffixes) && !*function; at++)
        *function = entry_with(name, revision, suffixes[at]);
    return *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
}

static CUresult get_address(const char *name, void **function, int version, uint64_t flags,
                            CUdriverProcAddressQueryResult *status)
{
    if (flags > CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
        return CUDA_ERROR_INVALID_VALUE;
    bool per_thread = flags ? flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                            : caller()->per_thread_stream;
    CUdriverProcAddressQueryResult result = look_up(name, function, version, per_thread);
    if (status)
        *status = result;
    return CUDA_SUCCESS;
}

static CUresult get_address_11(const char *name, void **function, int version, uint64_t flags)
{
    TRY(get_address(name, function, version, flags, NULL));
    return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

static CUresult get_entry_point(const char *name, void **function, uint64_t flags,
                                CUdriverProcAddressQueryResult *status)
{
    unsigned runtime = caller()->runtime;
    int version = runtime == 11 ? 11080 : (int)runtime * 1000;
    return get_address(name, function, version, flags, runtime == 11 ? NULL : status);
}

static void report_closed_caller(const char *path)
{
    const char *name = basename(path);
    if (closed_library_at(caller()->return_address)) {
        report_unsupported("%s is a closed NVIDIA library, which needs the real driver and cannot "
                           "run on the CPU engine; use `--engine gpu` on a machine with a GPU",
                           name);
        return;
    }
    report_unsupported(
        "%s holds a static CUDA runtime whose symbols are stripped, so the CPU engine "
        "cannot take its place; do not strip it, or link with `-cudart shared`, or "
        "use `--engine gpu` on a machine with a GPU",
        name);
}

// The tables are private to NVIDIA. Its compilers ask for one too, but do without.
static CUresult refuse_export_table(const void **table)
{
    *table = NULL;
    Dl_info place = {0};
    dladdr(caller()->return_address, &place);
    const char *path = place.dli_fname ? place.dli_fname : "the program";
    if (!strstr(path, "libnvrtc") && !strstr(path, "libnvJitLink") && !strstr(path, "libnvvm"))
        report_closed_caller(path);
    return CUDA_ERROR_NOT_SUPPORTED;
}

const Call lookup_calls[] = {
    CALL("cuGetProcAddress", "oo", get_address_11, NEEDS_NOTHING),
    CALL("cuGetProcAddress_v2 cudaGetDriverEntryPointByVersion", "oo", get_address, NEEDS_NOTHING),
    CALL("cudaGetDriverEntryPoint", "oo", get_entry_point, NEEDS_INITIALIZATION),
    CALL("cuGetExportTable cudaGetExportTable", "o", refuse_export_table, NEEDS_NOTHING),
    {0},
};
