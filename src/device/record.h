// Runs a launch on the CPU engine, and keeps what --capture and --dump-ptx ask for.
#pragma once

#include "cpu/cpu.h"

LaunchOutcome run_and_record(Launch *launch);
