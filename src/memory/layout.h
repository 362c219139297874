// The map of device addresses. All of them lie in one reserved region that the host cannot touch,
// except pinned and managed memory, which is mapped at its own address.
#pragma once

#include "base/base.h"

// The region starts with windows of WINDOW_SIZE bytes, each aligned to that size, for the generic
// addresses of what is no allocation. Allocations follow.
#define WINDOW_SIZE (UINT64_C(1) << 42)

#define TERRITORY_SPACE (UINT64_C(52) << 40)

typedef struct {
    uint64_t start, end;  // the whole region, which lies above 2^40
    uint64_t shared;      // window
    uint64_t local;       // window
    uint64_t parameters;  // where a kernel sees its argument buffer, far from everything else
    uint64_t functions;   // a function's address is this plus FUNCTION_SPACING times its index
    uint64_t territories; // TERRITORY_SPACE bytes for allocations
} Layout;

enum { FUNCTION_SPACING = 16 };

// Reserves the region on first use. NULL, after a report, if the process may not have it.
const Layout *layout(void);
