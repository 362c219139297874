// How the launcher tells the loader and the GPU engine where the real driver is.
#pragma once

#define DRIVER_VARIABLE "WARPSAN_DRIVER"
