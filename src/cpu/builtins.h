// The functions that device code may call without defining them.
#pragma once

#include "cpu/state.h"

// For `lanes` of the running strand. A function that is none of them ends the launch as
// unsupported.
void builtin_call(Worker *worker, const Op *call, const PtxFunction *function, LaneMask lanes);
