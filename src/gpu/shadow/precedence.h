// Which turns are ordered before which, by streams, events and the host's waits. A set of turns has
// a bit for each. Where a call orders work in a way that is not followed, all turns so far count as
// over. Safe under threads.
#pragma once

#include <cuda.h>

#include "check/stream_race.h"

typedef struct {
    CUstream handle;
    unsigned long long id;
    StreamKind kind;
} KnownStream;

// False if the driver does not know it, or it is being captured.
bool precedence_identify(CUstream handle, KnownStream *stream);

// Puts `turn` into the stream, and returns the earlier ones that it may run beside.
uint64_t precedence_add(const KnownStream *stream, unsigned turn);

// Work without a turn still makes the default stream and the blocking ones wait for each other.
void precedence_pass(CUstream stream);

void precedence_record_event(CUevent event, CUstream stream);
void precedence_wait_for_event(CUstream stream, CUevent event);

uint64_t precedence_unfinished(void); // as far as the host has made sure

void precedence_note_stream_over(CUstream stream);
void precedence_note_event_over(CUevent event);
void precedence_note_all_over(void);

void precedence_forget_turns(void);
