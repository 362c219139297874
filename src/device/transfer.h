// Carries out copies and fills that have been checked, and keeps track of what is defined.
#pragma once

#include "device/work.h"

// No launch may be running. The footprint may be NULL. Only a lack of memory makes them fail.
CUresult transfer_copy(const Work *work, Footprint *footprint);
CUresult transfer_fill(const Work *work, Footprint *footprint);

// Between places in ordinary host memory.
void transfer_plain(Copy copy);
