// Has the driver compile a program, so that each kernel fits the launches that its original does.
#pragma once

#include "gpu/program.h"

enum { LOG_BYTES = 400 };

// The image to load in the place of `original`, which the caller frees. The driver has compiled it
// and keeps the result on disk. NULL, with the reason in `log`, if the driver does not take it. It
// needs a current context.
void *compile_program(const Program *program, const void *original, char log[LOG_BYTES]);
