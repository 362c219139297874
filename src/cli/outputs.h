// The files that a report is written to. They are opened before the program starts, so that a wrong
// path does not cost a whole run.
#pragma once

#include "cli/options.h"
#include "render/document.h"

typedef struct {
    const char *const *paths;
    FILE *files[OUTPUT_COUNT]; // NULL where none was asked for
} Outputs;

// Each complains and returns false about a file that cannot be written.
bool outputs_open(Outputs *outputs, const Options *options);
bool outputs_write(Outputs *outputs, const json_t *report); // and closes all but the log
bool outputs_close(Outputs *outputs);
