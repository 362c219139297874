// The functions that device code may call without defining them.
#pragma once

#include "cpu/reader.h"

enum { MOST_ARGUMENTS = 5 };

// It gets the first 8 bytes of each argument.
typedef uint64_t Builtin(const Reader *caller, const uint64_t *arguments);

// For `lanes` of the running strand. A function that is none of them ends the launch as
// unsupported.
void builtin_call(Worker *worker, const Op *call, const PtxFunction *function, LaneMask lanes);
