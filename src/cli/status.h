// The exit statuses that are warpsan's own, and how it says that it cannot go on.
#pragma once

#include "base/base.h"

enum {
    STATUS_FINDINGS = 66,
    STATUS_CANNOT_CHECK = 125,
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
};

// Prints an error on standard error. Returns false, for the caller to pass on.
bool complain(const char *format, ...) PRINTF_LIKE(1, 2);
