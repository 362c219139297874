// Work that is lost for lack of memory. What it should have written stays unwritten through no
// fault of the program's, and that must not lead to findings.
#pragma once

// Both are safe under threads.
void loss_note(void);
void loss_note_launch(const char *kernel); // which also counts as unchecked

// After a loss, all memory that exists counts as defined. No work may be running.
void loss_forgive(void);
