// The storage behind an allocation.
#pragma once

#include "memory/allocation.h"

// Sets `bytes`, and maps pinned and managed memory at its address. False if there is no memory.
bool contents_create(Allocation *allocation);

// Makes the address of pinned or managed memory inaccessible to the host.
void contents_hide(const Allocation *allocation);

void contents_release(Allocation *allocation);
