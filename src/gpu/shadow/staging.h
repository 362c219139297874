// Finds that the host has changed pinned memory which a copy to the device may still be reading, by
// comparing its contents. Safe under threads.
#pragma once

#include "check/stream_race.h"

// The copy has that turn, and its source starts at `address`.
void staging_watch(unsigned turn, Party copy, uint64_t address, uint64_t length);

// Reports those that have changed, and watches only the others whose turns may still be running.
void staging_check(void);

// Something other than the host's own code may write the allocation there, or any at all.
void staging_excuse(uint64_t address);
void staging_excuse_all(void);
