// The handler of SIGTRAP that ends a single step.
#include "device/step.h"

#include <errno.h>
#include <signal.h>

#include "base/machine.h"
#include "device/guard.h"
#include "device/queue.h"

#ifdef __x86_64__
enum { TRAP_FLAG = 0x100, MOST_STEPS = 20000 }; // a step takes some microseconds

static _Thread_local bool is_stepping;

SIGNAL_HANDLER static void end_step(int number, siginfo_t *trap, void *machine)
{
    (void)trap;
    if (!is_stepping) {
        signal(number, SIG_DFL);
        raise(number);
        return;
    }
    int saved_errno = errno;
    is_stepping = false;
    ((ucontext_t *)machine)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
    device_lock();
    guard_apply();
    device_unlock();
    errno = saved_errno;
}

bool step_once(ucontext_t *machine)
{
    static unsigned steps;
    struct sigaction present;
    if (steps == MOST_STEPS || sigismember(&machine->uc_sigmask, SIGTRAP) ||
        sigaction(SIGTRAP, NULL, &present) != 0)
        return false;
    if (present.sa_handler == SIG_DFL) {
        present = (struct sigaction){.sa_sigaction = end_step, .sa_flags = SA_SIGINFO | SA_ONSTACK};
        sigaction(SIGTRAP, &present, NULL);
    }
    if (present.sa_sigaction != end_step)
        return false;
    steps++;
    is_stepping = true;
    machine->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
    return true;
}
#else
bool step_once(ucontext_t *machine)
{
    (void)machine;
    return false;
}
#endif
