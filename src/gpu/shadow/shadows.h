// The host's side of the shadows: which memory has one, and what happens when there is no room.
// Call engine_enter first. Safe under threads.
#pragma once

#include "gpu/engine.h"
#include "gpu/shadow/layout.h"

// The CHECKS_ flags of this run; 0 if it has only the memory check.
unsigned shadow_checks(void);

// Reports that those of `checks` that the run has are incomplete.
void shadows_drop(unsigned checks, const char *reason);

// For a new allocation, which starts unwritten, and for one that no work uses any more.
void shadows_attach(Slots slots, Bounds bounds);
void shadows_detach(Slots slots);

// Gives up shadows, once all work is over, if that may leave room for `size` bytes of the
// program's.
bool shadows_make_room(uint64_t size);
uint64_t shadows_held(void); // the bytes that it could give up

// Gives kernels what they need beside those. A launch that was ended may have left it in disorder.
void shadows_provide(void);
void shadows_note_ended_launch(void);

// Something has written where the checks cannot see, so all that is allocated counts as written.
void shadows_forgive(void);

// Empties all cells, so that turns can be numbered anew. No checked work may be running.
void shadows_forget_turns(void);
