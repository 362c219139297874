// The part of CUDA's device runtime that clients link for a grid-wide barrier, as PTX of our own.
#pragma once

extern const char device_runtime_ptx[];
