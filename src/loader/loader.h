// What the parts of the loader share.
#pragma once

#include <link.h>

#include "base/base.h"

#define EXPORTED __attribute__((visibility("default")))

// Sends the functions of a static CUDA runtime in this object, if it has one, to ours. The object's
// constructors have not run yet.
void redirect_static_runtime(const struct link_map *object, const char *path);

// For each library as it is loaded. It may start the program again.
void static_tls_make_room(const char *library);

// Where redirected functions jump, with their number as in entry/entry.h. It loads our library on
// first use, through load_library, and goes on to that library's warpsan_enter.
void enter_library(void);
void *load_library(void);
extern void *_Atomic library_entrance;
