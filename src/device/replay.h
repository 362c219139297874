// `warpsan replay`: runs a captured launch, in a process that does nothing else.
#pragma once

#include "base/base.h"

// Whatever goes wrong is reported. With `shrinks`, a smaller capture is saved and run instead.
void replay_file(const char *path, bool shrinks);
