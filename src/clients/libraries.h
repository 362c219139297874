// Libraries that bring their own kernels, and that the user cannot build again.
#pragma once

#include <stdbool.h>

// The file name of NVIDIA's closed library that `address` lies in, or NULL.
const char *closed_library_at(const void *address);

bool is_in_python_package(const void *address);
