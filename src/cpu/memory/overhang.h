// Loads whose padding, and nothing else, lies past the end of their object; see ptx/padding.h.
#pragma once

#include "cpu/memory/access.h"

// As access_read. Padding that cannot be read is zero.
bool overhang_read(Worker *worker, const Request *request, Parcel *parcel);
