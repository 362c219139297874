// What the checked process tells the launcher. All of it is safe under threads and fork, and has
// left the process on return, so a crash loses nothing.
#pragma once

#include "report/finding.h"

// Takes ownership. Findings of one kind whose non-incidental sites are the same source places, in
// any order, are merged by the launcher, which adds up their counts and prints only the first.
void report_finding(Finding *finding);

// Something that warpsan cannot run: the run ends with status 125 unless it has findings. The
// message names the thing and the way round. Equal messages are printed once.
void report_unsupported(const char *format, ...) PRINTF_LIKE(1, 2);

// Something that the user should know, and that changes no exit status. Printed once.
void report_notice(const char *format, ...) PRINTF_LIKE(1, 2);

void report_dropped_check(const char *check, const char *reason);
void report_cuda_used(void); // cheap after the first call
void report_checked_launch(void);
void report_unchecked_launch(const char *kernel);

// A launch that is still pending when its process ends, however that happens, counts as unchecked.
void report_pending_launches(int change);

// Tests that run without a launcher take the findings themselves. The sink owns what it is given.
void report_set_sink(void (*sink)(Finding *finding));

// Whether this is a descendant of the process that the launcher started, and not that one itself.
bool report_from_child_process(void);

// The kind of the first finding of a kernel, since the last call, that was new to the whole run and
// not suppressed; or NULL.
const char *report_take_novelty(void);

// Whether this process has reported a finding of the kind with this name.
bool report_has_found(const char *kind);

// From now on nothing of this process reaches the launcher or counts there.
void report_detach(void);

// Adds to the trace, which is sent in pieces, and always before a finding. The launcher replaces a
// line "@LINE FILE" with that source line.
#define TRACE_SOURCE_MARK "@"
void report_trace(const char *format, ...) PRINTF_LIKE(1, 2);
void report_flush_trace(void);

// Shown until the next one; an empty text ends it.
void report_progress(const char *format, ...) PRINTF_LIKE(1, 2);
