// Calls about contexts, which the runtime calls the current device.
#include "api/call.h"
#include "device/capture.h"

static CUresult create(Handle *handle, unsigned flags, int device)
{
    TRY(check_flags(flags, CU_CTX_FLAGS_MASK));
    Context *context = context_new(device, flags);
    *handle = context->handle;
    return context_push(context);
}

static CUresult create_v3(Handle *handle, const void *affinities, int count, unsigned flags,
                          int device)
{
    if (affinities && count)
        return CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY;
    return create(handle, flags, device);
}

static CUresult create_v4(Handle *handle, const CUctxCreateParams *parameters, unsigned flags,
                          int device)
{
    if (!parameters)
        return create(handle, flags, device);
    if (parameters->cigParams)
        return unsupported_with("a graphics context");
    return create_v3(handle, parameters->execAffinityParams, parameters->numExecAffinityParams,
                     flags, device);
}

static CUresult destroy(Context *context)
{
    if (context->is_primary)
        return mistake(CUDA_ERROR_INVALID_CONTEXT, "call cuDevicePrimaryCtxRelease instead",
                       "%s is given a primary context", caller()->name);
    return context_destroy(context);
}

static CUresult retain_primary(Handle *handle, int device)
{
    Context *context = context_primary(device);
    context->references++;
    context->is_active = true;
    *handle = context->handle;
    return CUDA_SUCCESS;
}

static CUresult release_primary(int device)
{
    Context *context = context_primary(device);
    if (!context->references)
        return mistake(CUDA_ERROR_INVALID_CONTEXT, "release it once for each time it is retained",
                       "%s is called more often than the context was retained", caller()->name);
    if (context->references == 1) {
        TRY(context_check_not_in_callback());
        context->is_retained_by_runtime = false;
    }
    return --context->references ? CUDA_SUCCESS : context_destroy(context);
}

static CUresult reset_primary(int device)
{
    return context_destroy(context_primary(device));
}

static CUresult set_primary_flags(int device, unsigned flags)
{
    TRY(check_flags(flags, CU_CTX_FLAGS_MASK));
    context_primary(device)->flags = flags;
    return CUDA_SUCCESS;
}

static CUresult get_primary_state(int device, unsigned *flags, int *is_active)
{
    *flags = context_primary(device)->flags;
    *is_active = context_primary(device)->is_active;
    return CUDA_SUCCESS;
}

static CUresult get_current(Handle *handle)
{
    *handle = context_current() ? context_current()->handle : 0;
    return CUDA_SUCCESS;
}

static CUresult set_current(Handle handle)
{
    void *context = NULL;
    if (handle)
        TRY(handle_resolve(HANDLE_CONTEXT, handle, &context));
    context_set_current(context);
    return CUDA_SUCCESS;
}

static CUresult pop_current(Handle *handle)
{
    if (!context_current())
        return CUDA_ERROR_INVALID_CONTEXT;
    if (handle)
        get_current(handle);
    context_pop();
    return CUDA_SUCCESS;
}

static CUresult get_device_of(int *device, const Context *context)
{
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    *device = context->device;
    return CUDA_SUCCESS;
}

static CUresult get_context_device(int *device)
{
    return get_device_of(device, context_current());
}

static int runtime_device(void)
{
    return context_current() ? context_current()->device : 0;
}

static CUresult get_device(int *device)
{
    *device = runtime_device();
    return CUDA_SUCCESS;
}

static CUresult set_device(int device)
{
    context_set_current(context_primary(device));
    context_require(); // its error is for the calls that follow
    return CUDA_SUCCESS;
}

static CUresult initialize_device(int device, unsigned flags, unsigned which)
{
    return which & cudaInitDeviceFlagsAreValid ? set_primary_flags(device, flags) : CUDA_SUCCESS;
}

// In any other than the primary context, only the runtime's own state is reset.
static CUresult reset_device(void)
{
    *last_error() = CUDA_SUCCESS;
    if (context_current() && !context_current()->is_primary)
        return context_check_not_in_callback();
    return reset_primary(runtime_device());
}

static CUresult set_device_flags(unsigned flags)
{
    return set_primary_flags(runtime_device(), flags);
}

static CUresult get_flags(unsigned *flags)
{
    *flags = context_current()->flags | (caller()->runtime ? cudaDeviceMapHost : 0);
    return CUDA_SUCCESS;
}

static CUresult set_flags(unsigned flags)
{
    TRY(check_flags(flags, CU_CTX_FLAGS_MASK));
    context_current()->flags = flags;
    return CUDA_SUCCESS;
}

static CUresult get_id(const Context *context, uint64_t *id)
{
    *id = context->id;
    return CUDA_SUCCESS;
}

static CUresult get_api_version(const Context *context, unsigned *version)
{
    (void)context;
    *version = 3020; // the last change of the calls that create contexts
    return CUDA_SUCCESS;
}

static CUresult synchronize_context(Context *context)
{
    TRY(capture_check_context_wait(context));
    return context_synchronize(context);
}

static CUresult synchronize(void)
{
    return synchronize_context(context_current());
}

static CUresult get_limit(size_t *value, CUlimit limit)
{
    if ((unsigned)limit > CU_LIMIT_PERSISTING_L2_CACHE_SIZE ||
        limit == CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH)
        return CUDA_ERROR_UNSUPPORTED_LIMIT;
    *value = context_current()->limits[limit];
    return CUDA_SUCCESS;
}

static CUresult set_limit(CUlimit limit, size_t value)
{
    enum { LARGEST_STACK = 512 << 10 };
    if ((unsigned)limit >= CU_LIMIT_MAX || (limit == CU_LIMIT_STACK_SIZE && value > LARGEST_STACK))
        return CUDA_ERROR_INVALID_VALUE;
    if (limit > CU_LIMIT_PERSISTING_L2_CACHE_SIZE)
        return CUDA_ERROR_UNSUPPORTED_LIMIT;
    if (value > DEVICE_MEMORY)
        return CUDA_ERROR_OUT_OF_MEMORY;
    context_current()->limits[limit] = value;
    return CUDA_SUCCESS;
}

static CUresult get_cache_preference(int *preference)
{
    *preference = context_current()->cache_preference;
    return CUDA_SUCCESS;
}

static CUresult set_cache_preference(int preference)
{
    TRY(check_flags((unsigned)preference, CU_FUNC_CACHE_PREFER_EQUAL));
    context_current()->cache_preference = preference;
    return CUDA_SUCCESS;
}

static CUresult get_bank_size(int *size)
{
    *size = CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE;
    return CUDA_SUCCESS;
}

// Programs enable access without asking whether it is on, so neither of these errors is a mistake.
static CUresult enable_peer(int device, unsigned flags)
{
    TRY(check_flags(flags, 0));
    Context *context = context_current();
    if (device == context->device)
        return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    if (context->peers >> device & 1)
        return CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
    context->peers |= 1U << device;
    return CUDA_SUCCESS;
}

static CUresult disable_peer(int device)
{
    if (!(context_current()->peers >> device & 1))
        return CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
    context_current()->peers &= ~(1U << device);
    return CUDA_SUCCESS;
}

static CUresult enable_peer_context(const Context *peer, unsigned flags)
{
    return enable_peer(peer->device, flags);
}

static CUresult disable_peer_context(const Context *peer)
{
    return disable_peer(peer->device);
}

const Call context_calls[] = {
    CALL("cuCtxCreate cuCtxCreate_v2", "o.d", create, NEEDS_INITIALIZATION),
    CALL("cuCtxCreate_v3", "o...d", create_v3, NEEDS_INITIALIZATION),
    CALL("cuCtxCreate_v4", "o..d", create_v4, NEEDS_INITIALIZATION),
    CALL("cuCtxDestroy+ cuCtxDetach", "c", destroy, NEEDS_INITIALIZATION),
    CALL("cuDevicePrimaryCtxRetain", "od", retain_primary, NEEDS_INITIALIZATION),
    CALL("cuDevicePrimaryCtxRelease+", "d", release_primary, NEEDS_INITIALIZATION),
    CALL("cuDevicePrimaryCtxReset+", "d", reset_primary, NEEDS_INITIALIZATION),
    CALL("cuDevicePrimaryCtxSetFlags+", "d", set_primary_flags, NEEDS_INITIALIZATION),
    CALL("cuDevicePrimaryCtxGetState", "Doo", get_primary_state, NEEDS_INITIALIZATION),
    CALL("cuCtxGetCurrent", "o", get_current, NEEDS_INITIALIZATION),
    CALL("cuCtxSetCurrent", "", set_current, NEEDS_INITIALIZATION),
    CALL("cuCtxPushCurrent+", "c", context_push, NEEDS_INITIALIZATION),
    CALL("cuCtxPopCurrent+", "", pop_current, NEEDS_INITIALIZATION),
    CALL("cuCtxGetDevice", "o", get_context_device, NEEDS_INITIALIZATION),
    CALL("cuCtxGetDevice_v2", "oC", get_device_of, NEEDS_INITIALIZATION),
    CALL("cuCtxGetId", "Co", get_id, NEEDS_INITIALIZATION),
    CALL("cuCtxGetApiVersion", "Co", get_api_version, NEEDS_INITIALIZATION),
    CALL("cudaGetDevice", "o", get_device, NEEDS_INITIALIZATION),
    CALL("cudaSetDevice", "d", set_device, NEEDS_INITIALIZATION),
    CALL("cudaInitDevice", "d", initialize_device, NEEDS_INITIALIZATION),
    CALL("cudaDeviceReset cudaThreadExit", "", reset_device, NEEDS_INITIALIZATION),
    CALL("cudaSetDeviceFlags", "", set_device_flags, NEEDS_INITIALIZATION),
    CALL("cuCtxGetFlags cudaGetDeviceFlags", "o", get_flags),
    CALL("cuCtxSetFlags", "", set_flags),
    CALL("cuCtxSynchronize cudaDeviceSynchronize cudaThreadSynchronize", "", synchronize),
    CALL("cuCtxSynchronize_v2", "C", synchronize_context, NEEDS_HEALTH),
    CALL("cuCtxGetLimit cudaDeviceGetLimit cudaThreadGetLimit", "o", get_limit),
    CALL("cuCtxSetLimit cudaDeviceSetLimit cudaThreadSetLimit", "", set_limit),
    CALL("cuCtxGetCacheConfig cudaDeviceGetCacheConfig cudaThreadGetCacheConfig", "o",
         get_cache_preference),
    CALL("cuCtxSetCacheConfig cudaDeviceSetCacheConfig cudaThreadSetCacheConfig", "",
         set_cache_preference),
    CALL("cuCtxGetSharedMemConfig cudaDeviceGetSharedMemConfig", "o", get_bank_size),
    CALL("cuCtxSetSharedMemConfig cudaDeviceSetSharedMemConfig", "", accept_hint),
    CALL("cuCtxResetPersistingL2Cache cudaCtxResetPersistingL2Cache", "", accept_hint),
    CALL("cudaDeviceEnablePeerAccess", "d", enable_peer),
    CALL("cudaDeviceDisablePeerAccess", "d", disable_peer),
    CALL("cuCtxEnablePeerAccess", "c", enable_peer_context),
    CALL("cuCtxDisablePeerAccess", "c", disable_peer_context),
    {0},
};
