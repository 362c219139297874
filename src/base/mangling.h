// The pieces of mangled names that several layers read.
#pragma once

#include <stdlib.h>
#include <string.h>

#include "base/base.h"

typedef struct {
    const char *text; // not terminated
    size_t length;
} MangledWord;

// Reads a length and that many characters, and moves `*at` past them. The word is empty if no
// length stands there, and cut where the name ends.
static inline MangledWord mangled_word(const char **at)
{
    char *text = (char *)*at;
    size_t length = *text >= '0' && *text <= '9' ? strtoul(*at, &text, 10) : 0;
    length = strnlen(text, length);
    *at = text + length;
    return (MangledWord){text, length};
}

// With -rdc, nvcc puts this before a name with internal linkage, and then the file's hash:
// __nv_static_5_ab_cu__Z4scanPi
#define STATIC_PREFIX "__nv_static_"

static inline const char *without_static_prefix(const char *name)
{
    if (strncmp(name, STATIC_PREFIX, strlen(STATIC_PREFIX)) != 0)
        return name;
    const char *at = name + strlen(STATIC_PREFIX);
    // The underscore after the length is not counted in it.
    return mangled_word(&at).length && at[0] && at[1] == '_' && at[2] ? at + 2 : name;
}
