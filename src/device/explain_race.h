// Reports of races between streams, and between a stream and the host.
#pragma once

#include "device/history.h"

// `later` was submitted after `earlier`.
void explain_stream_race(Side later, Side earlier, uint64_t offset);

// The host's access was caught as it happened.
void explain_host_race(Side work, uint64_t offset, bool is_write, const HostStack *stack);

// Some of the bytes from `first` to `end` were found changed.
void explain_host_change(Side work, uint64_t first, uint64_t end);
