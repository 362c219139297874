// How tensor copies and wgmma spread the rows of a matrix over the banks of shared memory (PTX ISA
// 5.5.7): the number of a 128-byte line is mixed into the numbers of its 16-byte units.
#pragma once

#include "base/base.h"

enum { SWIZZLE_UNIT = 16, SWIZZLE_LINE = 128 };

// Its own inverse. A `span` of one unit changes nothing; the pattern starts at line `base`.
static inline uint32_t swizzle(uint32_t offset, unsigned span, unsigned base)
{
    return offset ^ ((offset / SWIZZLE_LINE - base) * SWIZZLE_UNIT & (span - 1));
}
