// Tells the user's Julia source files from those around them.
#pragma once

#include "base/base.h"

// A file of Julia itself or of the packages that make up its GPU stack.
bool julia_is_library(const char *path);
