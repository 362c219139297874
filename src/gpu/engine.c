// Sets the engine up on first use, and again in each new context.
#include "gpu/engine.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "base/map.h"
#include "gpu/host_fault.h"
#include "gpu/records.h"
#include "gpu/shadow/layout.h"
#include "gpu/watcher.h"
#include "report/channel.h"

// The region is as large as the driver allows, from 16 TiB down. Its start is part of the rewritten
// text, so the cache of compiled kernels works best where it is the same in every run.
enum { LARGEST_REGION_SHIFT = 44, SMALLEST_REGION_SHIFT = 36 };
enum { MOST_SLOTS_SHIFT = 16, SMALLEST_SLOT_SHIFT = 23 };
enum { LONGEST_NAP_MICROSECONDS = 256 };
#define PREFERRED_START (UINT64_C(32) << 40)

_Static_assert(sizeof(DeviceState) <= SLOT_TABLE_OFFSET, "the table follows the state");
_Static_assert(SLOT_TABLE_OFFSET + (sizeof(Bounds) << MOST_SLOTS_SHIFT) <= SHADOWS_OFFSET,
               "the shadows follow the table");
_Static_assert(1 << MOST_SLOTS_SHIFT == MOST_SLOTS, "the shadows have tables by slot too");

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static Region region;
static CUdevice device;
static Mailbox *mailbox; // NULL until the state is mapped
static Map streams;      // of the engine, by the id of their context
static atomic_int open_captures;

// A start that is a multiple of the size lets an address pick its slot by its bits. Where the
// driver gives another, the aligned half of twice as much will do.
static bool try_to_reserve(unsigned shift)
{
    CUdeviceptr start;
    uint64_t size = UINT64_C(1) << shift;
    if (DRIVER(cuMemAddressReserve)(&start, size, 0, PREFERRED_START, 0) != CUDA_SUCCESS)
        return false;
    if (start % size)
        start = align_up(start, UINT64_C(1) << --shift);
    unsigned slot_shift = GREATER(shift - MOST_SLOTS_SHIFT, SMALLEST_SLOT_SHIFT);
    region = (Region){start, slot_shift, 1U << (shift - slot_shift)};
    return true;
}

static void reserve(void)
{
    unsigned shift = LARGEST_REGION_SHIFT;
    while (shift >= SMALLEST_REGION_SHIFT && !try_to_reserve(shift))
        shift--;
    if (!region.start) {
        report_unsupported(
            "the CUDA driver refuses to reserve addresses (cuMemAddressReserve); the "
            "GPU engine needs its virtual memory calls and `ulimit -v unlimited`");
        return;
    }
    records_use_region(region);
    host_faults_watch();
}

const Region *engine_region(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, reserve);
    return region.start ? &region : NULL;
}

unsigned engine_attribute(CUdevice_attribute attribute)
{
    CUdevice current = 0;
    int value = 0;
    DRIVER(cuCtxGetDevice)(&current);
    DRIVER(cuDeviceGetAttribute)(&value, attribute, current);
    return (unsigned)value;
}

unsigned engine_architecture(void)
{
    return engine_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10 +
           engine_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

CUresult engine_create_memory(CUmemGenericAllocationHandle *memory, uint64_t size)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
    return DRIVER(cuMemCreate)(memory, size, &properties, 0);
}

CUresult engine_map(uint64_t address, uint64_t size, CUmemGenericAllocationHandle memory)
{
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, device},
                              CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    TRY(DRIVER(cuMemMap)(address, size, 0, memory, 0));
    CUresult error = DRIVER(cuMemSetAccess)(address, size, &access, 1);
    if (error != CUDA_SUCCESS)
        DRIVER(cuMemUnmap)(address, size);
    return error;
}

// The driver keeps memory for as long as it is mapped.
CUresult engine_map_new(uint64_t address, uint64_t size)
{
    CUmemGenericAllocationHandle memory;
    TRY(engine_create_memory(&memory, size));
    CUresult error = engine_map(address, size, memory);
    DRIVER(cuMemRelease)(memory);
    return error;
}

bool engine_is_capturing(CUstream stream)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    DRIVER(cuStreamIsCapturing)(stream, &status);
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

void engine_count_captures(int change)
{
    open_captures += change;
}

bool engine_has_captures(void)
{
    return open_captures > 0;
}

CUstreamCaptureMode engine_set_capture_mode(CUstreamCaptureMode mode)
{
    DRIVER(cuThreadExchangeStreamCaptureMode)(&mode);
    return mode;
}

bool engine_wait_for_event(CUevent event, unsigned seconds)
{
    time_t end = time(NULL) + seconds;
    CUstreamCaptureMode mode = engine_set_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
    bool is_done;
    for (unsigned nap = 1; !(is_done = DRIVER(cuEventQuery)(event) != CUDA_ERROR_NOT_READY) &&
                           seconds && time(NULL) <= end;
         nap = LESSER(2 * nap, LONGEST_NAP_MICROSECONDS))
        usleep(nap);
    engine_set_capture_mode(mode);
    return is_done;
}

// Without `bytes` it clears.
static CUresult transfer(uint64_t address, const void *bytes, size_t size)
{
    unsigned long long context;
    TRY(DRIVER(cuCtxGetId)(NULL, &context));
    pthread_mutex_lock(&lock);
    CUstream stream = map_get(&streams, context);
    pthread_mutex_unlock(&lock);
    if (!stream)
        return CUDA_ERROR_INVALID_CONTEXT;
    CUstreamCaptureMode mode = engine_set_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
    CUresult error = bytes ? DRIVER(cuMemcpyHtoDAsync)(address, bytes, size, stream)
                           : DRIVER(cuMemsetD8Async)(address, 0, size, stream);
    if (error == CUDA_SUCCESS)
        error = DRIVER(cuStreamSynchronize)(stream);
    engine_set_capture_mode(mode);
    return error;
}

CUresult engine_write(uint64_t address, const void *bytes, size_t size)
{
    return transfer(address, bytes, size);
}

CUresult engine_fill(uint64_t address, const void *element, size_t size, size_t count)
{
    char *bytes = allocate(size * count);
    for (size_t at = 0; at < count; at++)
        memcpy(bytes + at * size, element, size);
    CUresult error = transfer(address, bytes, size * count);
    free(bytes);
    return error;
}

CUresult engine_clear(uint64_t address, size_t size)
{
    return transfer(address, NULL, size);
}

// The mailbox is our own memory, so the watcher can read it whatever becomes of the context.
static CUresult create_state(void)
{
    Mailbox *pages =
        mmap(NULL, sizeof(Mailbox), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || !watcher_start(pages))
        return CUDA_ERROR_OUT_OF_MEMORY;
    TRY(engine_map_new(region.start, ENGINE_BYTES));
    mailbox = pages;
    return engine_clear(region.start, ENGINE_BYTES);
}

// This also opens the lock that a thread still held when its fault ended the last context.
static CUresult connect_mailbox(void)
{
    CUdeviceptr address;
    if (DRIVER(cuMemHostGetDevicePointer)(&address, mailbox, 0) == CUDA_SUCCESS)
        return CUDA_SUCCESS;
    TRY(DRIVER(cuMemHostRegister)(mailbox, align_up(sizeof *mailbox, (uint64_t)getpagesize()),
                                  CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP));
    TRY(DRIVER(cuMemHostGetDevicePointer)(&address, mailbox, 0));
    DeviceState state = {(Mailbox *)address, region.start,
                         (uint64_t)region.slot_count << region.slot_shift, region.slot_shift};
    return engine_write(region.start, &state, offsetof(DeviceState, heap));
}

static CUresult set_up(uint64_t context)
{
    CUdevice current;
    TRY(DRIVER(cuCtxGetDevice)(&current));
    if (mailbox && current != device) {
        report_unsupported("the GPU engine checks one GPU in each process, but this one uses "
                           "devices %d and %d; choose one with CUDA_VISIBLE_DEVICES",
                           device, current);
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    device = current;
    CUstream stream;
    TRY(DRIVER(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING));
    map_put(&streams, context, stream);
    CUresult error = mailbox ? CUDA_SUCCESS : create_state();
    if (error == CUDA_SUCCESS)
        error = connect_mailbox();
    if (error != CUDA_SUCCESS) {
        map_remove(&streams, context);
        report_unsupported("the GPU engine cannot set itself up on the device: %s",
                           error_name((int)error, false) ?: "an unknown error");
    }
    return error;
}

CUresult engine_enter(uint64_t *context)
{
    unsigned long long id;
    TRY(DRIVER(cuCtxGetId)(NULL, &id));
    if (!engine_region())
        return CUDA_ERROR_NOT_SUPPORTED;
    if (context)
        *context = id;
    pthread_mutex_lock(&lock);
    CUresult error = map_get(&streams, id) ? CUDA_SUCCESS : set_up(id);
    pthread_mutex_unlock(&lock);
    return error;
}

void engine_leave(void)
{
    pthread_mutex_lock(&lock);
    map_release(&streams);
    pthread_mutex_unlock(&lock);
}
