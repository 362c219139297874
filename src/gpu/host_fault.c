// The handler of SIGSEGV. The driver keeps the region inaccessible to the host.
#include "gpu/host_fault.h"

#include <errno.h>

#include "base/machine.h"
#include "check/host_mistakes.h"
#include "gpu/records.h"

static struct sigaction displaced;

static void explain(uint64_t address, const ucontext_t *machine)
{
    int saved_errno = errno;
    records_lock();
    explain_host_access(allocation_near(address), address, machine_was_writing(machine),
                        host_stack_here());
    records_unlock();
    errno = saved_errno;
}

static void handle_fault(int number, siginfo_t *fault, void *machine)
{
    bool was_sent = fault->si_code <= 0;
    if (!was_sent && region_holds((uint64_t)fault->si_addr))
        explain((uint64_t)fault->si_addr, machine);
    if (displaced.sa_handler == SIG_DFL || displaced.sa_handler == SIG_IGN) {
        sigaction(SIGSEGV, &displaced, NULL); // a real fault happens again on return
        if (was_sent)
            raise(SIGSEGV);
    } else if (displaced.sa_flags & SA_SIGINFO) {
        displaced.sa_sigaction(number, fault, machine);
    } else {
        displaced.sa_handler(number);
    }
}

void host_faults_watch(void)
{
    sigaction(SIGSEGV, NULL, &displaced);
    struct sigaction ours = {.sa_sigaction = handle_fault,
                             .sa_mask = displaced.sa_mask,
                             .sa_flags = displaced.sa_flags | SA_SIGINFO | SA_ONSTACK};
    sigaction(SIGSEGV, &ours, NULL);
}
