// The real driver, which the launcher has found.
#pragma once

#include <cuda.h>

#include "base/base.h"

// The numbers that entry/driver_stubs.S gives the driver's names.
enum {
#define ENTRY(name) ENTRY_##name,
#include "driver_entries.def"
#undef ENTRY
    ENTRY_COUNT
};

const char *driver_name(unsigned entry);

// NULL if the driver lacks it.
void *driver_function(unsigned entry);

// The driver's own function of that name, in the revision that cuda.h means by it. One that the
// driver lacks fails with "not supported".
#define DRIVER(name) DRIVER_REVISION(name)
#define DRIVER_REVISION(name) ((typeof(name) *)driver_function_or_refusal(ENTRY_##name))
void *driver_function_or_refusal(unsigned entry);

// Whether `address` lies in a mapping of the driver's, which a kernel may be able to reach.
bool driver_has_mapped(uint64_t address);
