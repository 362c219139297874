// A launch counts as checked once the host has waited for work after it. One that the process does
// not live to see end counts as unchecked. Safe under threads.
#pragma once

// In the current context.
void unfinished_add_launch(void);

// The host has waited, or a launch has been ended, or a context has.
void unfinished_settle(void);
