// The rounding mode of the host's own arithmetic, which is to nearest between instructions.
#pragma once

#include <fenv.h>

#include "base/lanes.h"
#include "cpu/compute/formats.h"

// Arithmetic stays between two calls only if it is in a function that is not inlined.
static inline void host_round(Rounding rounding)
{
#ifdef __AVX2__
    // fesetround also sets the x87 unit, at several times the cost. Only a library's fma reads
    // that.
    static const unsigned modes[] = {[ROUND_NEAREST] = _MM_ROUND_NEAREST,
                                     [ROUND_TO_ZERO] = _MM_ROUND_TOWARD_ZERO,
                                     [ROUND_DOWN] = _MM_ROUND_DOWN,
                                     [ROUND_UP] = _MM_ROUND_UP};
    _MM_SET_ROUNDING_MODE(modes[rounding]);
#else
    static const int modes[] = {[ROUND_NEAREST] = FE_TONEAREST,
                                [ROUND_TO_ZERO] = FE_TOWARDZERO,
                                [ROUND_DOWN] = FE_DOWNWARD,
                                [ROUND_UP] = FE_UPWARD};
    fesetround(modes[rounding]);
#endif
}
