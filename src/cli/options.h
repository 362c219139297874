// The command line.
#pragma once

#include <stdio.h>

#include "base/arena.h"
#include "base/list.h"
#include "base/settings.h"

typedef enum {
    COMMAND_RUN,
    COMMAND_REPORT,
    COMMAND_REPLAY,
    COMMAND_LAUNCH,
    COMMAND_HELP,
    COMMAND_VERSION
} Command;
typedef enum { COLOR_AUTO, COLOR_ALWAYS, COLOR_NEVER } ColorChoice;

typedef enum {
    OUTPUT_LOG,
    OUTPUT_JSON,
    OUTPUT_SARIF,
    OUTPUT_HTML,
    OUTPUT_SUPPRESSIONS,
    OUTPUT_COUNT
} OutputKind;

typedef struct {
    Arena arena;
    Command command;
    LIST(char *) operands;  // the program and its arguments, or the command's files; then NULL
    LIST(char *) forwarded; // the options of a replay or a launch that only it understands
    Settings settings;
    const char *outputs[OUTPUT_COUNT]; // paths, or NULL
    LIST(const char *) suppression_files;
    ColorChoice color;
    uint64_t print_limit; // 0 for none
    int error_status;
    bool require_checked;
    bool ignore_api_errors;
} Options;

Command command_named(const char *word); // COMMAND_RUN for any other word, or NULL

// Complains and returns false about wrong usage. Release the options either way.
bool options_parse(Options *options, char **arguments);
void options_release(Options *options);
void options_print_help(FILE *out);
