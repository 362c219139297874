// The search for races in loads that matter only in some of their bytes or lanes; see ptx/uses.h.
#pragma once

#include "cpu/memory/access.h"

void excused_read(Worker *worker, const AccessSite *site, Place place, Region *region,
                  const Spread *spread);

// Checks a deferred load for races, in the active lanes that made it and are in the op's first
// slot.
Handler excused_check_deferred;

// Its slots are the lanes that it gives, those that it starts from, a condition's register, that
// register's type, and whether the condition is negated.
Handler excused_apply_condition;
