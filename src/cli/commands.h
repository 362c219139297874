// What the launcher can be asked to do. Each returns the exit status.
#pragma once

#include "cli/options.h"

int command_run(const Options *options);    // warpsan PROGRAM, warpsan replay, warpsan launch
int command_report(const Options *options); // warpsan report SAVED.json...
