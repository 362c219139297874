// The tables of CUDA calls. A row names the calls that one function serves, driver and runtime
// forms alike, and says what is checked and converted before it is called with the device locked.
#pragma once

#include <cuda_runtime_api.h>

#include "device/stream.h"

typedef enum {
    NEEDS_CONTEXT, // a current one, without an error from a kernel
    NEEDS_HEALTH,  // if there is a current context, it has no such error
    NEEDS_INITIALIZATION,
    NEEDS_NOTHING,
} Needs;

typedef enum {
    GIVES_STATUS, // a failure becomes the runtime's last error
    GIVES_VALUE,
    GIVES_STRUCT, // through a pointer that comes before the arguments
} Gives;

typedef void (*AnyFunction)(void);

// `names` are separated by spaces and serve their _ptsz and _ptds forms too. A name that ends in +
// also serves its _v2, _v3 and so on; one that ends in @13 serves only the runtime of CUDA 13 and
// later. The first row that fits is taken.
//
// `arguments` has a letter for each of the first arguments, which must be of at most 8 bytes:
//   .  as it is             o  a pointer that is not null
//   d  a device's number    D  the same, in a query, where a wrong one is no mistake
// For these, the function gets the object instead of its handle:
//   c  context    C  context, or the current one    s  stream    e  event    m  module or library
//   k  kernel     l  linker    p  pool    g  graph    x  executable graph    n  graph node
//   a  array      A  mipmapped array        u  user object
// A function may take fewer arguments than the call has. With "*" it gets an array of all the
// words.
typedef struct {
    const char *names, *arguments;
    AnyFunction function;
    Needs needs;
    Gives gives;
    bool is_unsafe; // while a stream is being captured
} Call;

#define CALL(names, arguments, function, ...)                  \
    {                                                          \
        names, arguments, (AnyFunction)(function), __VA_ARGS__ \
    }

// Each ends with a zeroed row.
extern const Call advice_calls[], array_calls[], capture_calls[], context_calls[], copy_calls[],
    device_calls[], error_calls[], graph_calls[], kernel_calls[], launch_calls[], lookup_calls[],
    memory_calls[], module_calls[], node_calls[], node_query_calls[], pointer_calls[], pool_calls[],
    retained_calls[], stream_calls[], stream_value_calls[], tensor_map_calls[], texture_calls[];

extern const Call *const call_tables[]; // all of those, then NULL

// NULL if it is not implemented. `runtime` is as in Caller.
const Call *call_find(const char *name, unsigned runtime);

// The address of the driver's function, or NULL.
void *driver_entry(const char *name);

uint64_t call_dispatch(uint32_t number, uint64_t *words, const void *return_address,
                       void *struct_result);

// The calling thread's, in the runtime.
CUresult *last_error(void);

// For calls that only tune what the CPU engine does not have, such as caches and page migration.
CUresult accept_hint(void);

CUresult check_device(int device);
