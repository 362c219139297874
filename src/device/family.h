// Runs a launch, and then the work that it and its descendants ask for.
#pragma once

#include "device/work.h"

LaunchOutcome family_run(Launch *launch);
