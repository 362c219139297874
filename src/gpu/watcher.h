// The thread that answers the questions of running kernels, and reports what they have found. It
// never calls the driver, which may be waiting for the very kernel that asks.
#pragma once

#include "base/base.h"
#include "gpu/protocol.h"

bool watcher_start(Mailbox *mailbox);

// Whether an answer has ended a launch since the last reset, so that its error needs no more words.
bool watcher_has_ended_launch(void);
bool watcher_note_ended_launch(void); // for one that the GPU ended; returns the same as before it
void watcher_reset(void);
