// The map of device addresses. They lie in one region where the host has no memory, and are only
// numbers, except those of pinned and managed memory, which is mapped at its own address.
#pragma once

#include <sys/mman.h>

#include "base/base.h"

// Generic addresses of shared and of local memory each have a window of this size.
#define WINDOW_SIZE (UINT64_C(1) << 42)

#define TERRITORY_SPACE (UINT64_C(52) << 40)

typedef struct {
    uint64_t start, end;  // the whole region, which lies above 2^40
    uint64_t parameters;  // where a kernel sees its argument buffer, far from everything else
    uint64_t functions;   // see layout_function_address
    uint64_t shared;      // window
    uint64_t local;       // window
    uint64_t territories; // for allocations, up to the end
    unsigned halvings;    // of TERRITORY_SPACE, in a crowded process

    // Otherwise nothing can be mapped in the region: the process has fewer address bits, a limit on
    // its address space, or a sanitizer that forbids it. See annex.h.
    bool is_reserved;
} Layout;

// Chooses the region on first use. NULL, after a report, if there is no room for one.
const Layout *layout(void);

// A function's address holds the number of its module, of which only the low bits fit, and its
// index there.
enum { FUNCTION_SPACING = 16, FUNCTION_INDEX_BITS = 22, MODULE_NUMBERS = 1 << 12 };
uint64_t layout_function_address(uint32_t module_number, uint32_t index);

// The inverse, rounded down. It is beyond every index for an address outside that module.
uint64_t layout_function_index(uint32_t module_number, uint64_t address);

// Whether it can be a function of any module.
bool layout_is_function_address(uint64_t address);

// Inaccessible pages that cost no memory, as mmap gives them with these further flags; or NULL.
void *layout_reserve(uint64_t address, uint64_t size, int flags);
