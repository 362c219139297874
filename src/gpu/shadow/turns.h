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
// turn begins until turns_end_launch, which is told whether the launch was made.
bool turns_begin_launch(CUstream stream, Turn turn, bool is_muted);
void turns_end_launch(bool is_made);

// Before the copy or fill goes into `stream`.
void turns_follow_transfer(CUstream stream, Transfer transfer);

// False if the number says nothing any more.
bool turns_find(unsigned number, Turn *turn);

// A context has ended, or may have.
void turns_leave(void);
