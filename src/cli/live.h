// What shows a launch while it runs: the trace of a thread, and the line of progress.
#pragma once

#include <jansson.h>
#include <stdio.h>

// Prints what report_trace sent, with the source lines that it names. `sources` is an object that
// remembers them.
void live_print_trace(FILE *out, json_t *sources, const char *text);

// Replaces the terminal's last line, and leaves the cursor at its start. An empty text clears it.
void live_print_progress(FILE *out, size_t width, const char *text);
