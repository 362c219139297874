// Lets the host make one access to a protected page and then protects it again, by running one
// instruction under the processor's trap flag.
#pragma once

#include <ucontext.h>

#include "base/base.h"

// Arranges for guard_apply to be called after the interrupted instruction. False if it cannot: on
// this processor, while the program uses SIGTRAP itself, or once steps have cost too much time.
bool step_once(ucontext_t *machine);
