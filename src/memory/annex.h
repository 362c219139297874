// Territories outside the region, for what has to be mapped at its own address when the region is
// not reserved. Each is reserved by itself, wherever the host has room, and is not much larger than
// its object. The functions are those of territory.h.
#pragma once

#include "memory/territory.h"

Territory *annex_claim(uint64_t size, uint64_t alignment, uint64_t *address);
void annex_vacate(Territory *territory);

// Also gives the bounds, unless the result is NULL.
Territory *annex_at(uint64_t address, uint64_t *start, uint64_t *end);
