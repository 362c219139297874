// Starts the program and watches over it and its descendants.
#pragma once

#include <signal.h>
#include <stdatomic.h>

#include "base/arena.h"

typedef struct {
    pid_t program;
    int signals; // a descriptor, readable when processes_attend has work
    bool ended;
    int wait_status;   // the program's, once it has ended
    bool has_orphans;  // then also: some of its descendants are still running
    int ending_signal; // if the run is being ended from outside
} Processes;

// Stores the new process's id in `*announced` before the program runs. Returns 0, or the errno that
// kept it from starting.
int processes_start(Processes *processes, char **arguments, _Atomic pid_t *announced);

// Passes signals on and collects the processes that have ended.
void processes_attend(Processes *processes);

// The status to exit with, for a program that ended so. If a signal ended it, it ends us too.
int processes_imitate_ending(int wait_status);

// A command line as a shell would take it.
const char *command_text(Arena *arena, char *const *arguments);
const char *process_command(Arena *arena, pid_t process); // "" if it has gone
