// The opaque numbers by which a program names objects. None is ever given out twice, so a stale
// or invented one is always noticed.
#pragma once

#include "check/caller.h"

typedef uint64_t Handle; // 0 names nothing

typedef enum {
    HANDLE_CONTEXT,
    HANDLE_STREAM,
    HANDLE_EVENT,
    HANDLE_MODULE,
    HANDLE_KERNEL,
    HANDLE_LINKER,
    HANDLE_ARRAY,
    HANDLE_MIPMAPPED_ARRAY,
    HANDLE_POOL,
    HANDLE_GRAPH,
    HANDLE_NODE,
    HANDLE_EXECUTABLE,
    HANDLE_PHYSICAL_MEMORY,
    HANDLE_USER_OBJECT,
    HANDLE_KIND_COUNT
} HandleKind;

Handle handle_open(HandleKind kind, void *object);
void handle_close(Handle handle);

// NULL unless it is an open handle of this kind.
void *handle_object(HandleKind kind, Handle handle);

// Likewise, but a bad handle is a mistake.
CUresult handle_resolve(HandleKind kind, Handle handle, void **object);

// Visits every open object of a kind. The visitor may close handles.
void handle_visit(HandleKind kind, void (*visit)(void *object, void *argument), void *argument);
