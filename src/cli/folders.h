// Whole trees of folders.
#pragma once

#include <sys/types.h>

#include "base/arena.h"

// Like mkdir -p. True if the folder can be written afterwards.
bool make_folders(Arena *arena, const char *path);

// These follow no link, and stay on one file system.
off_t folder_size(const char *folder);
void empty_folder(const char *folder);
void remove_folder(const char *folder);
