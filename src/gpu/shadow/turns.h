// Checked launches, copies and fills take turns: each starts when the one before it is over,
// whatever their streams. A turn's number is in the records that it leaves. Safe under threads.
#pragma once

#include "gpu/program.h"
#include "gpu/shadow/precedence.h"
#include "gpu/shadow/shadows.h"

typedef struct {
    const char *call;
    const HostStack *stack;
    StreamKind stream_kind;
    const GpuKernel *kernel; // NULL for a copy or a fill
} Turn;

// Before a launch into `stream`, of a graph if `turn.kernel` is NULL. If it returns true, no other
// turn begins until turns_end_launch, which is told whether the launch was made. The announcement
// comes with its quiet arguments, and says whether the launch is muted.
bool turns_begin_launch(CUstream stream, Turn turn, Announcement announcement);
void turns_end_launch(bool is_made);

// Before the copy or fill goes into `stream`. `staged` is its source, if the host has to leave that
// alone after the call, or 0.
void turns_follow_transfer(CUstream stream, Transfer transfer, uint64_t staged);

// From then on, work in another stream may write what a launch only reads.
void turns_note_new_stream(void);

// False if the number says nothing any more.
bool turns_find(unsigned number, Turn *turn);

// A context has ended, or may have.
void turns_leave(void);
