// Drives the report channel from its command line, so that the launcher's tests can make any
// finding and then misbehave in any way. Each argument is one action, ACTION or ACTION=VALUE.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "report/channel.h"
#include "report/selection.h"

enum { MISUSE = 2 };

static Finding *pending;
static Site *site;
static char **rest; // the arguments after the current one

static long number(const char *text)
{
    return strtol(text, NULL, 10);
}

static void begin(const char *kind)
{
    FindingKind chosen = 0;
    while (chosen + 1 < FINDING_KIND_COUNT && strcmp(finding_kind_name(chosen), kind) != 0)
        chosen++;
    pending = finding_new(chosen);
    pending->message = "something went wrong";
    pending->help = "change it";
    pending->kernel = "_Z5scaleIfEvPT_i";
    pending->grid_size = (Dim3){40, 2, 1};
    pending->block_size = (Dim3){128, 1, 1};
}

static void add_site(const char *role)
{
    uint32_t position = pending->sites != NULL;
    site = finding_add_site(pending, role);
    site->has_thread = true;
    site->block = (Dim3){3 + position, 1, 0};
    site->thread = (Dim3){5 + 64 * position, 0, 0};
    site->ptx = "ld.global.f32 %f1, [%rd4];";
    site->ptx_line = 31 + position;
}

// FUNCTION or FUNCTION:LINE:FILE
static void add_frame(const char *text)
{
    StackFrame frame = {.function = finding_text(pending, "%.*s", (int)strcspn(text, ":"), text)};
    const char *line = strchr(text, ':');
    if (line) {
        frame.line = (uint32_t)number(line + 1);
        frame.file = strchr(line + 1, ':') + 1;
    }
    site_add_frame(pending, site, frame);
}

ALWAYS_INLINE const HostStack *inlined_call(void)
{
    return host_stack_here(); // the inlined call
}

static NEVER_INLINE void add_history(const char *role)
{
    finding_add_host_site(pending, role, inlined_call())->incidental = true; // its caller
}

static void report_fault(int signal_number)
{
    (void)signal_number;
    begin("device-pointer-on-host");
    finding_add_host_site(pending, "write", host_stack_here());
    report_finding(pending);
    _exit(1);
}

static NEVER_INLINE void fault(volatile int *address)
{
    *address = 1; // the fault
}

static void send_simple(const char *lines, long repeats)
{
    while (repeats-- > 0) {
        begin("race");
        for (const char *line = lines; line; line = strchr(line + 1, ',')) {
            add_site("write");
            add_frame(finding_text(pending, "scale:%ld:app.cu", number(line + (*line == ','))));
        }
        report_finding(pending);
    }
}

static void launch(const char *kernel)
{
    report_cuda_used();
    if (launch_is_selected(kernel))
        report_checked_launch();
    else
        report_unchecked_launch(kernel);
}

static bool build_finding(const char *action, const char *value)
{
    if (strcmp(action, "begin") == 0)
        begin(value);
    else if (!pending)
        return false;
    else if (strcmp(action, "message") == 0)
        pending->message = value;
    else if (strcmp(action, "kernel") == 0)
        pending->kernel = value;
    else if (strcmp(action, "note") == 0)
        finding_add_note(pending, "%s", value);
    else if (strcmp(action, "subject") == 0)
        pending->subject = (Subject){"a 400-byte allocation", 400, number(value), 4};
    else if (strcmp(action, "site") == 0)
        add_site(value);
    else if (strcmp(action, "frame") == 0 && site)
        add_frame(value);
    else if (strcmp(action, "site-note") == 0 && site)
        site->note = value;
    else if (strcmp(action, "show-ptx") == 0 && site)
        site->show_ptx = true;
    else if (strcmp(action, "history") == 0)
        add_history(value);
    else if (strcmp(action, "send") == 0)
        report_finding(pending);
    else
        return false;
    return true;
}

static bool tell_launcher(const char *action, const char *value)
{
    if (strcmp(action, "race") == 0)
        send_simple(value, 1);
    else if (strcmp(action, "races") == 0)
        send_simple("1", number(value));
    else if (strcmp(action, "launch") == 0)
        launch(value);
    else if (strcmp(action, "use") == 0)
        report_cuda_used();
    else if (strcmp(action, "unsupported") == 0)
        report_unsupported("%s", value);
    else if (strcmp(action, "notice") == 0)
        report_notice("%s", value);
    else if (strcmp(action, "drop") == 0)
        report_dropped_check(value, "too many threads");
    else
        return false;
    return true;
}

// `fork` lets the child go through the remaining actions first; `detach` leaves them to it.
static bool misbehave(const char *action, const char *value)
{
    if (strcmp(action, "say") == 0)
        return dprintf(STDERR_FILENO, "%s\n", value) > 0;
    if (strcmp(action, "exit") == 0)
        _exit((int)number(value));
    if (strcmp(action, "raise") == 0)
        return raise((int)number(value)) == 0;
    if (strcmp(action, "close") == 0)
        return close_range(0, ~0U, 0) == 0;
    if (strcmp(action, "no-descriptors") == 0)
        return setrlimit(RLIMIT_NOFILE, &(struct rlimit){0}) == 0;
    if (strcmp(action, "chdir") == 0)
        return chdir(value) == 0;
    if (strcmp(action, "exec") == 0)
        return execv("/proc/self/exe", rest - 1) == 0;
    if (strcmp(action, "fork") == 0)
        return fork() == 0 || wait(NULL) > 0;
    if (strcmp(action, "detach") == 0 && fork() != 0)
        _exit(0);
    if (strcmp(action, "sleep") == 0)
        return usleep((unsigned)number(value) * 1000) == 0;
    if (strcmp(action, "pid") == 0)
        return dprintf(STDOUT_FILENO, "%d\n", getpid()) > 0;
    if (strcmp(action, "fault") == 0) {
        sigaction(SIGSEGV, &(struct sigaction){.sa_handler = report_fault}, NULL);
        fault((volatile int *)number(value));
    }
    return strcmp(action, "detach") == 0;
}

int main(int count, char **arguments)
{
    for (int i = 1; i < count; i++) {
        char action[32];
        size_t length = strcspn(arguments[i], "=");
        snprintf(action, sizeof action, "%.*s", (int)length, arguments[i]);
        const char *value = arguments[i] + length + (arguments[i][length] == '=');
        rest = arguments + i + 1;
        if (!build_finding(action, value) && !tell_launcher(action, value) &&
            !misbehave(action, value))
            return MISUSE;
    }
    return 0;
}
