// The way from an exported name to the real driver, and the report of a call that it refuses.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "clients/libraries.h"
#include "entry/entry.h"
#include "gpu/forward/forward.h"
#include "gpu/shadow/shadows.h"
#include "report/channel.h"

typedef struct {
    const Interception *row;
    char *name; // as the manual has it
    bool is_per_thread, is_query;
} Entry;

static Entry entries[ENTRY_COUNT];

static const Interception *find_row(const char *name, size_t length)
{
    static const Interception *const tables[] = {
        context_interceptions, copy_interceptions,   free_interceptions,   graph_interceptions,
        launch_interceptions,  lookup_interceptions, memory_interceptions, module_interceptions,
        stack_interceptions,   stream_interceptions};
    for (size_t at = 0; at < COUNT_OF(tables); at++)
        for (const Interception *row = tables[at]; row->names; row++)
            for (const char *word = row->names; *word; word += strspn(word, " ")) {
                size_t size = strcspn(word, " ");
                if (size == length && memcmp(word, name, length) == 0)
                    return row;
                word += size;
            }
    return NULL;
}

static void start(void)
{
    for (unsigned at = 0; at < ENTRY_COUNT; at++) {
        const char *name = driver_name(at), *suffix = strstr(name, "_pt");
        size_t length = strcspn(name, "_");
        entries[at] = (Entry){
            .row = find_row(name, suffix ? (size_t)(suffix - name) : strlen(name)),
            .name = memcpy(allocate(length + 1), name, length),
            .is_per_thread = suffix,
            .is_query = strstr(name, "Get") || strstr(name, "Query") || strstr(name, "Occupancy") ||
                        strstr(name, "Can") || strstr(name, "Retain") || strstr(name, "Reserve")};
    }
    contexts_start();
}

typedef CUresult AnyCall(uint64_t, ...);
_Static_assert(CALL_WORDS == 20, "forward passes them all");

CUresult forward(const Request *request)
{
    const uint64_t *w = request->words;
    return ((AnyCall *)driver_function_or_refusal(request->entry))(
        w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12], w[13],
        w[14], w[15], w[16], w[17], w[18], w[19]);
}

CUresult forward_with_room(const Request *request, uint64_t size)
{
    CUresult error;
    do
        error = forward(request);
    while (error == CUDA_ERROR_OUT_OF_MEMORY && shadows_make_room(size));
    return error;
}

CUstream request_stream(const Request *request, unsigned word)
{
    return (CUstream)request->words[word] ?: request_default_stream(request);
}

CUstream request_default_stream(const Request *request)
{
    return entries[request->entry].is_per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
}

// What to do about an error that only a mistake can cause, or NULL.
static const char *advise(CUresult error)
{
    switch (error) {
    case CUDA_ERROR_INVALID_VALUE:
        return "compare each argument with the call's entry in CUDA's manual";
    case CUDA_ERROR_INVALID_HANDLE:
        return "use a stream, event or module only between its creation and its destruction, and "
               "in the context that made it";
    case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES:
        return "use smaller blocks, or give the kernel __launch_bounds__";
    case CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE:
        return "size the grid with cudaOccupancyMaxActiveBlocksPerMultiprocessor in this run: a "
               "kernel with checks needs more registers";
    case CUDA_ERROR_INVALID_CLUSTER_SIZE:
        return "a cluster has at most 8 blocks, and divides the grid in every dimension";
    case CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED:
    case CUDA_ERROR_STREAM_CAPTURE_IMPLICIT:
    case CUDA_ERROR_STREAM_CAPTURE_ISOLATION:
    case CUDA_ERROR_STREAM_CAPTURE_UNJOINED:
        return "during a capture, use only asynchronous calls in the capturing streams, and join "
               "them all before it ends";
    default:
        return NULL;
    }
}

uint64_t call_dispatch(uint32_t entry, uint64_t *words, const void *return_address, void *unused)
{
    (void)unused;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    report_cuda_used();
    const Entry *known = &entries[entry];
    Caller outer = *caller(); // the driver may call back into the program
    *caller() = (Caller){.name = known->name, .return_address = return_address};
    Request request = {entry, words, known->row ? known->row->detail : 0};
    CUresult error = known->row ? known->row->serve(&request) : forward(&request);
    const char *help = request.is_explained || known->is_query ? NULL : advise(error);
    if (help && !closed_library_at(return_address))
        mistake(error, help, "the driver refuses this call of %s", known->name);
    if (error != CUDA_SUCCESS)
        launches_explain_fault(error);
    *caller() = outer;
    return error;
}
