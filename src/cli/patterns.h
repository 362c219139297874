// The two small languages that option values are written in. Both functions complain and return
// NULL about a wrong value.
#pragma once

#include "base/arena.h"

// Replaces %p by the launcher's process id, %q{VAR} by a variable's value and %% by %.
const char *expand_file_name(Arena *arena, const char *name);

// A regular expression for the mangled names that `pattern` (or NULL) or `filter` matches. A filter
// is a list such as "kns=reduce,kne=_Z4scanPi,regex=^_Z.*sort"; a bare text is a substring.
const char *extend_kernel_pattern(Arena *arena, const char *pattern, const char *filter);
