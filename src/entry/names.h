// Finds a function in one of the generated lists of CUDA's names, which are sorted.
#pragma once

#include <stdlib.h>
#include <string.h>

static inline int entry_compare_names(const void *name, const void *entry)
{
    return strcmp(name, *(const char *const *)entry);
}

// Its index, or `count`.
static inline size_t entry_find(const char *const *names, size_t count, const char *name)
{
    const char *const *found = (const char *const *)bsearch(name, (const void *)names, count,
                                                            sizeof(char *), entry_compare_names);
    return found ? (size_t)(found - names) : count;
}
