// The handler of SIGSEGV.
#include "device/fault.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/machine.h"
#include "check/host_mistakes.h"
#include "device/watch.h"
#include "memory/territory.h"

// The handlers that we displaced, oldest first. A later one may pass a fault back to us, which it
// found in place, and then it is the turn of the one before it.
static struct sigaction displaced[8];
static _Atomic unsigned displaced_count;
static _Thread_local const char *passing_frame; // of the call that is passing a fault on
static _Thread_local const siginfo_t *passing_fault;
static _Thread_local unsigned passing_to;

// True if the access can be repeated now.
static bool judge(Allocation *allocation, uint64_t address, ucontext_t *machine)
{
    bool is_write = machine_was_writing(machine);
    uint64_t mapped = align_up(allocation->size, (uint64_t)getpagesize());
    if (!allocation_is_host_visible(allocation) || allocation->is_freed ||
        address - allocation->address >= mapped) {
        explain_host_access(allocation, address, is_write, host_stack_here());
        return false;
    }
    // A CUDA call faults here when it stores a result in managed memory.
    bool is_inside_call = device_lock_is_mine();
    if (!is_inside_call)
        device_lock();
    bool is_open = watch_fault(allocation, address, is_write, is_inside_call ? NULL : machine);
    if (!is_inside_call)
        device_unlock();
    return is_open;
}

static void pass_on(unsigned index, siginfo_t *fault, void *machine)
{
    const struct sigaction *next = &displaced[index];
    if (next->sa_handler == SIG_DFL || next->sa_handler == SIG_IGN) {
        bool was_sent = fault->si_code <= 0;
        if (was_sent && next->sa_handler == SIG_IGN)
            return;
        signal(SIGSEGV, SIG_DFL); // a real fault happens again on return
        if (was_sent)
            raise(SIGSEGV);
        return;
    }
    passing_frame = __builtin_frame_address(0);
    passing_fault = fault;
    passing_to = index;
    struct sigaction called = *next;
    if (called.sa_flags & SA_RESETHAND)
        displaced[index].sa_handler = SIG_DFL;
    pthread_sigmask(SIG_BLOCK, &called.sa_mask, NULL);
    if (called.sa_flags & SA_SIGINFO)
        called.sa_sigaction(SIGSEGV, fault, machine);
    else
        called.sa_handler(SIGSEGV);
    passing_fault = NULL;
}

SIGNAL_HANDLER static void handle_fault(int number, siginfo_t *fault, void *machine)
{
    (void)number;
    // A handler that left by longjmp leaves these set, but then we are not below its frame.
    if (fault == passing_fault && (const char *)__builtin_frame_address(0) < passing_frame &&
        passing_to > 0) {
        pass_on(passing_to - 1, fault, machine);
        return;
    }
    int saved_errno = errno;
    uint64_t address = (uint64_t)fault->si_addr;
    bool is_ours = fault->si_code > 0 && territory_is_ours(address);
    Allocation *allocation = is_ours ? allocation_near(address) : NULL;
    bool can_repeat = allocation && judge(allocation, address, machine);
    if (is_ours && !allocation)
        explain_host_access(NULL, address, machine_was_writing(machine), host_stack_here());
    errno = saved_errno;
    if (!can_repeat)
        pass_on(displaced_count - 1, fault, machine);
}

void fault_handler_install(void)
{
    struct sigaction present;
    sigaction(SIGSEGV, NULL, &present);
    if (present.sa_sigaction == handle_fault)
        return;
    unsigned index = LESSER(displaced_count, COUNT_OF(displaced) - 1);
    displaced[index] = present;
    displaced_count = index + 1;
    struct sigaction ours = {.sa_sigaction = handle_fault,
                             .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART};
    sigaction(SIGSEGV, &ours, NULL);
}
