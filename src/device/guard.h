// The protection of the pages of pinned and managed memory. Changes are gathered, and only the
// difference is carried out.
#pragma once

#include "memory/allocation.h"

// Forbids writes, and reads too if asked, to the whole pages from offset `first` to `end`.
void guard_pages(Allocation *allocation, uint64_t first, uint64_t end, bool forbids_reads);
void guard_clear(void);
void guard_apply(void);

bool guard_allows_reads(const Allocation *allocation, uint64_t offset); // but no writes

// Takes effect at once, and if it is brief, lasts until guard_apply. False if the system refuses.
bool guard_open_page(const Allocation *allocation, uint64_t offset, bool is_brief);
