// The engine's hold on the GPU: the region, the state that kernels read, and the mailbox. It works
// with one device, the first that the process uses.
#pragma once

#include "check/caller.h"
#include "gpu/driver.h"
#include "gpu/protocol.h"

enum { MAPPING_GRAIN = 2 << 20 };
enum { LONGEST_WAIT_SECONDS = 10 }; // for work that the program itself would not wait for

// Reserves the region. It needs no context. NULL, after a report, if the driver refuses.
const Region *engine_region(void);

// Makes the engine ready in the current context, whose id it gives if `context` is not NULL.
CUresult engine_enter(uint64_t *context);

// A context has ended, and may have taken the engine's stream and the mailbox's mapping with it.
void engine_leave(void);

// Of the current context's device, or else of the first.
unsigned engine_attribute(CUdevice_attribute attribute); // 0 if the driver does not say
unsigned engine_architecture(void);                      // 90 for sm_90

CUresult engine_create_memory(CUmemGenericAllocationHandle *memory, uint64_t size);
CUresult engine_map(uint64_t address, uint64_t size, CUmemGenericAllocationHandle memory);
CUresult engine_map_new(uint64_t address, uint64_t size);

// These wait for none of the program's work, and are done on return.
CUresult engine_write(uint64_t address, const void *bytes, size_t size);
CUresult engine_fill(uint64_t address, const void *element, size_t size, size_t count);
CUresult engine_clear(uint64_t address, size_t size);

#define STATE_ADDRESS(field) (engine_region()->start + offsetof(DeviceState, field))

bool engine_is_capturing(CUstream stream);

// While any stream is being captured, a wait for the whole context would spoil that.
void engine_count_captures(int change);
bool engine_has_captures(void);

// In the relaxed mode, this thread's other calls spoil no capture. Returns the mode that it had.
CUstreamCaptureMode engine_set_capture_mode(CUstreamCaptureMode mode);

// False if the event is still not done after that time.
bool engine_wait_for_event(CUevent event, unsigned seconds);
