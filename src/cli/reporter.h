// Takes findings and remarks as they come, from a run or from saved reports: suppresses, merges and
// prints them, and at the end writes the files and gives the verdict.
#pragma once

#include "cli/outputs.h"
#include "cli/suppressions.h"
#include "render/render.h"

typedef struct {
    const Options *options;
    Document document;
    Suppressions suppressions;
    Outputs outputs;
    TextStyle style;
    size_t printed;  // findings
    json_t *sources; // the lines that a trace has quoted
    bool has_progress_line, text_lost;
} Reporter;

// Complains and returns false if a file cannot be opened. Release the reporter either way.
bool reporter_start(Reporter *reporter, const Options *options);
void reporter_release(Reporter *reporter);

// Takes the finding. Returns the one that holds its count from now on; NULL if it was refused.
json_t *reporter_add_finding(Reporter *reporter, json_t *finding);
// Prints the findings that have not been printed yet.
void reporter_print_findings(Reporter *reporter);

// Each is recorded and printed once.
void reporter_add_unsupported(Reporter *reporter, const char *text);
void reporter_add_notice(Reporter *reporter, const char *text);
void reporter_add_dropped_check(Reporter *reporter, const char *check, const char *reason);

// Printed, but not recorded.
void reporter_remark(Reporter *reporter, RemarkLevel level, const char *format, ...)
    PRINTF_LIKE(3, 4);

void reporter_print_trace(Reporter *reporter, const char *text);

// On a terminal, a line that lasts until anything else is printed. An empty text removes it.
bool reporter_wants_progress(const Reporter *reporter);
void reporter_show_progress(Reporter *reporter, const char *text);

// Returns the exit status that the report calls for, or VERDICT_CLEAN.
enum { VERDICT_CLEAN = -1 };
int reporter_finish(Reporter *reporter);
