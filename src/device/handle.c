// The table of open handles.
#include "device/handle.h"

#include <inttypes.h>

#include "base/list.h"
#include "base/map.h"

// A handle is this, plus its serial number times 256, plus its kind times 16: aligned like a
// pointer.
#define FIRST_HANDLE (UINT64_C(0x12) << 40)

static const char *const kind_names[HANDLE_KIND_COUNT] = {
    [HANDLE_CONTEXT] = "context",
    [HANDLE_STREAM] = "stream",
    [HANDLE_EVENT] = "event",
    [HANDLE_MODULE] = "module",
    [HANDLE_KERNEL] = "kernel",
    [HANDLE_LINKER] = "link state",
    [HANDLE_ARRAY] = "CUDA array",
    [HANDLE_MIPMAPPED_ARRAY] = "mipmapped array",
    [HANDLE_USER_OBJECT] = "user object",
    [HANDLE_POOL] = "memory pool",
    [HANDLE_GRAPH] = "graph",
    [HANDLE_NODE] = "graph node",
    [HANDLE_EXECUTABLE] = "executable graph",
    [HANDLE_PHYSICAL_MEMORY] = "memory handle",
};

static Map objects[HANDLE_KIND_COUNT];
static uint64_t issued;

static unsigned kind_of(Handle handle)
{
    return handle >> 4 & 15;
}

Handle handle_open(HandleKind kind, void *object)
{
    Handle handle = FIRST_HANDLE + (issued++ << 8) + ((uint64_t)kind << 4);
    map_put(&objects[kind], handle, object);
    return handle;
}

void handle_close(Handle handle)
{
    map_remove(&objects[kind_of(handle)], handle);
}

void *handle_object(HandleKind kind, Handle handle)
{
    return map_get(&objects[kind], handle);
}

CUresult handle_resolve(HandleKind kind, Handle handle, void **object)
{
    *object = handle_object(kind, handle);
    if (*object)
        return CUDA_SUCCESS;
    CUresult error = kind < HANDLE_POOL ? CUDA_ERROR_INVALID_HANDLE : CUDA_ERROR_INVALID_VALUE;
    if (kind == HANDLE_CONTEXT)
        error = handle ? CUDA_ERROR_INVALID_CONTEXT : CUDA_ERROR_INVALID_VALUE;
    if ((handle - FIRST_HANDLE) >> 8 < issued && kind_of(handle) == kind)
        return mistake(error,
                       "destroy it only after its last use, and only once; resetting the device or "
                       "destroying its context destroys it too",
                       "%s is given a %s that has been destroyed", caller()->name,
                       kind_names[kind]);
    return mistake(error, "create it first, and check that the call that creates it succeeds",
                   "%s is given %#" PRIx64 ", which is no %s", caller()->name, handle,
                   kind_names[kind]);
}

void handle_visit(HandleKind kind, void (*visit)(void *object, void *argument), void *argument)
{
    LIST(Handle) open = {0};
    FOR_EACH_ENTRY(entry, &objects[kind])
        LIST_ADD(&open, entry->key);
    FOR_EACH_ITEM(handle, &open) {
        void *object = handle_object(kind, *handle);
        if (object)
            visit(object, argument);
    }
    LIST_FREE(&open);
}
