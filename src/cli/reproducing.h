// The launcher's part in --capture, --dump-ptx, `warpsan replay` and `warpsan launch`.
#pragma once

#include "cli/options.h"

// Makes the folders, and names them so that they hold wherever the program goes. Complains and
// returns false if one cannot be written.
bool reproducing_prepare_folders(Arena *arena, Settings *chosen);

// The program that carries out a replay or a launch, with its arguments.
char **reproducing_command(Arena *arena, const char *libraries, const Options *options);
