// Catches the host's accesses to device memory and to watched pages.
#pragma once

// Puts our handler of SIGSEGV in front, unless it is there. Faults that are not ours, and those
// that the program cannot survive, go on to the program's handlers.
void fault_handler_install(void);
