// Works out why an address is bad, and reports it.
#pragma once

#include "cpu/memory/access.h"

// For the first of `lanes`. It ends the launch, unless the user wants to keep going, and returns
// the lanes whose addresses are bad too.
LaneMask fault_bad_access(Worker *worker, const Request *request, LaneMask lanes);

// The same for `size` bytes at one address, which should be a multiple of `alignment`.
void fault_bad_range(Worker *worker, const AccessSite *site, Place place, uint64_t address,
                     uint64_t size, unsigned alignment, unsigned lane, unsigned count);

void fault_bad_call(Worker *worker, const Op *op, const Operand *pointer, unsigned lane);
