// Completes a finding from a checked process with what only the launcher looks up: demangled names,
// host functions and lines, and source excerpts.
#pragma once

#include <jansson.h>

#include "cli/symbols.h"

// The finding in the form of the JSON report. `libraries` is the folder of warpsan's libraries.
json_t *complete_finding(Symbols *symbols, const char *libraries, Finding *finding);

// The compiler flag that would have made a completed site more precise, as a sentence; or NULL.
const char *site_hint(Finding *finding, const json_t *site);
