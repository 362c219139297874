// Calls about errors.
#include <ctype.h>
#include <string.h>

#include "api/call.h"
#include "base/map.h"

// Programs search the runtime's text for these phrases.
static const char *customary_text(CUresult error)
{
    switch ((int)error) {
    case CUDA_SUCCESS:
        return "no error";
    case CUDA_ERROR_INVALID_VALUE:
        return "invalid argument";
    case CUDA_ERROR_OUT_OF_MEMORY:
        return "out of memory";
    case RUNTIME_INVALID_CONFIGURATION:
        return "invalid configuration argument";
    case CUDA_ERROR_INVALID_DEVICE:
        return "invalid device ordinal";
    case CUDA_ERROR_ILLEGAL_ADDRESS:
        return "an illegal memory access was encountered";
    case CUDA_ERROR_ASSERT:
        return "device-side assert triggered";
    default:
        return NULL;
    }
}

// "cudaErrorInvalidPitchValue" and "CUDA_ERROR_NOT_READY" become "invalid pitch value", "not
// ready".
static const char *words_of(const char *name)
{
    static Map texts;
    char *text = map_get(&texts, (uint64_t)name);
    if (text)
        return text;
    text = allocate(2 * strlen(name));
    map_put(&texts, (uint64_t)name, text);
    char *end = text;
    for (name += strlen(name[0] == 'c' ? "cudaError" : "CUDA_ERROR_"); *name; name++) {
        if (end > text && isupper(name[0]) && islower(name[-1]))
            *end++ = ' ';
        *end++ = (char)(*name == '_' ? ' ' : tolower(*name));
    }
    return text;
}

static const char *text_of(CUresult error)
{
    const char *name = error_name((int)error, caller()->runtime);
    if (!name)
        return NULL;
    return customary_text(error) ? customary_text(error) : words_of(name);
}

static CUresult get_name(CUresult error, const char **name)
{
    *name = error_name((int)error, false);
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult get_text(CUresult error, const char **text)
{
    *text = text_of(error);
    return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static const char *runtime_name(int error)
{
    return error_name(error, true) ? error_name(error, true) : "unrecognized error code";
}

static const char *runtime_text(CUresult error)
{
    return text_of(error) ? text_of(error) : "unrecognized error code";
}

static CUresult peek_at_last_error(void)
{
    return *last_error();
}

static CUresult take_last_error(void)
{
    CUresult error = *last_error();
    *last_error() = CUDA_SUCCESS;
    return error;
}

// warpsan explains errors in findings, so the driver's log stays empty and calls nobody.
static CUresult register_log_callback(AnyFunction callback, void *data, uintptr_t *handle)
{
    (void)data;
    if (handle)
        *handle = (uintptr_t)callback;
    return CUDA_SUCCESS;
}

const Call error_calls[] = {
    CALL("cuGetErrorName", ".o", get_name, NEEDS_NOTHING),
    CALL("cuGetErrorString", ".o", get_text, NEEDS_NOTHING),
    CALL("cudaGetErrorName", "", runtime_name, NEEDS_NOTHING, GIVES_VALUE),
    CALL("cudaGetErrorString", "", runtime_text, NEEDS_NOTHING, GIVES_VALUE),
    CALL("cudaPeekAtLastError", "", peek_at_last_error, NEEDS_NOTHING, GIVES_VALUE),
    CALL("cudaGetLastError", "", take_last_error, NEEDS_NOTHING, GIVES_VALUE),
    CALL("cuLogsRegisterCallback cudaLogsRegisterCallback", "o", register_log_callback,
         NEEDS_NOTHING),
    CALL("cuLogsUnregisterCallback cudaLogsUnregisterCallback", "", accept_hint, NEEDS_NOTHING),
    {0},
};
