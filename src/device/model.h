// The GPU that is presented: an H100, with the limits of the chosen architecture.
#pragma once

#include "check/caller.h"

enum { MOST_DEVICES = 16, REGISTERS_PER_THREAD = 32 };
#define DEVICE_MEMORY (UINT64_C(80) << 30)

// False if there is no such attribute. The runtime numbers attributes as the driver does.
bool model_attribute(CUdevice_attribute attribute, int device, int *value);

// An attribute that exists and is the same on all devices.
uint32_t model_limit(CUdevice_attribute attribute);
#define LIMIT(name) model_limit(CU_DEVICE_ATTRIBUTE_##name)

void model_name(char *name, size_t size);
CUuuid model_uuid(int device);

// How many blocks of this shape one multiprocessor holds at once.
uint32_t model_resident_blocks(uint64_t threads, uint64_t shared_size);
