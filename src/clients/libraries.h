// NVIDIA's closed libraries, which bring their own kernels.
#pragma once

// The file name of the one that `address` lies in, or NULL.
const char *closed_library_at(const void *address);
