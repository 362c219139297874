// Suppression files: the known findings that a project lives with (see docs/usage.md).
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "base/arena.h"
#include "base/list.h"

typedef struct {
    const char *kind, *kernel, *function, *source; // patterns for fnmatch; NULL matches anything
    json_int_t line;                               // within `source`; 0 for any
    const char *origin;                            // "known.supp:3"
    bool used;
} Suppression;

// A zeroed set is empty.
typedef struct {
    Arena arena;
    LIST(Suppression) entries;
} Suppressions;

// Complains and returns false if the file cannot be read or holds a wrong line.
bool suppressions_read(Suppressions *suppressions, const char *path);

// Marks every entry that matches as used.
bool suppressions_match(Suppressions *suppressions, const json_t *finding);

void suppressions_release(Suppressions *suppressions);

// An entry for each finding of the report, whether it is suppressed already or not.
void suppressions_write(FILE *out, const json_t *report);
