// Which launches the user chose for checking, by kernel name, position and process.
#pragma once

#include "base/base.h"

// Call once for each launch, in the order of launching, with the mangled name. A launch that is not
// selected runs with memory checks only, and counts as unchecked.
bool launch_is_selected(const char *kernel);
