// The one piece of Itanium's mangling that every language's names share: a word after its length.
#pragma once

#include <stdlib.h>
#include <string.h>

#include "base/base.h"

typedef struct {
    const char *text; // not terminated
    size_t length;
} MangledWord;

// Moves `*at` past the word. That is empty if no length stands there, and cut where the name ends.
static inline MangledWord mangled_word(const char **at)
{
    char *text = (char *)*at;
    size_t length = *text >= '0' && *text <= '9' ? strtoul(*at, &text, 10) : 0;
    length = strnlen(text, length);
    *at = text + length;
    return (MangledWord){text, length};
}
