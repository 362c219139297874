// Looks for the fewest blocks of a launch that still show its finding.
#pragma once

#include "cpu/cpu.h"
#include "reproducer/reproducer.h"

// Narrows `only` for the first finding of that kind, and says whether it did; if not, a notice says
// why. Trials run in child processes, so this one must not have run a launch yet.
bool shrink_launch(const Launch *launch, const char *kind, ClusterList *only);
