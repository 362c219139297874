// What the name of a kernel from CUDA.jl tells: it is mangled from the types of its arguments.
#pragma once

#include "ptx/module.h"

// Whether KernelAbstractions made it of a @kernel function.
bool ptx_is_kernel_abstraction(const char *name);

// Sets `argument` in the kernel's parameters.
void ptx_number_julia_arguments(PtxFunction *kernel);
