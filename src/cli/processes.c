// Process control: fork and exec, signals, and orphans.
#include "cli/processes.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/list.h"
#include "cli/status.h"

enum { SIGNALLED_STATUS = 128, LONGEST_COMMAND = 4096 };

static const int forwarded[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGALRM, SIGUSR1, SIGUSR2};

// Returns the mask that the program should start with.
static sigset_t take_over_signals(Processes *processes)
{
    sigset_t taken, original;
    sigemptyset(&taken);
    sigaddset(&taken, SIGCHLD);
    for (size_t i = 0; i < COUNT_OF(forwarded); i++)
        sigaddset(&taken, forwarded[i]);
    processes->signals = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);

    // A report that cannot be written is an error to tell of, not a reason to die.
    sigaddset(&taken, SIGPIPE);
    sigaddset(&taken, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &taken, &original);
    signal(SIGCHLD, SIG_DFL); // if it were ignored, the program's status would be lost
    return original;
}

int processes_start(Processes *processes, char **arguments, _Atomic pid_t *announced)
{
    *processes = (Processes){0};
    sigset_t original = take_over_signals(processes);
    int failure[2], error = 0;
    if (processes->signals < 0 || pipe2(failure, O_CLOEXEC) != 0)
        return errno;
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    processes->program = fork();
    if (processes->program == 0) {
        *announced = getpid();
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sigprocmask(SIG_SETMASK, &original, NULL);
        execvp(arguments[0], arguments);
        error = errno;
        _exit(write(failure[1], &error, sizeof error) < 0 ? STATUS_CANNOT_RUN : 0);
    }
    if (processes->program < 0)
        error = errno;
    close(failure[1]);
    if (read(failure[0], &error, sizeof error) > 0)
        waitpid(processes->program, NULL, 0);
    close(failure[0]);
    return error;
}

// Reads the start of /proc/PROCESS/FILE, and ends it with a NUL.
static size_t read_about(pid_t process, const char *file, char *text, size_t capacity)
{
    snprintf(text, capacity, "/proc/%d/%s", process, file);
    FILE *stream = fopen(text, "re");
    size_t size = stream ? fread(text, 1, capacity - 1, stream) : 0;
    text[size] = '\0';
    if (stream)
        fclose(stream);
    return size;
}

static pid_t parent_of(pid_t process)
{
    char status[256]; // "PID (NAME) STATE PARENT ..."
    read_about(process, "stat", status, sizeof status);
    const char *name_end = strrchr(status, ')');
    return name_end && strlen(name_end) > 4 ? (pid_t)strtol(name_end + 4, NULL, 10) : 0;
}

// As the subreaper, we are the parent of every descendant whose own parent has gone.
static void signal_orphans(int number)
{
    DIR *all = opendir("/proc");
    if (!all)
        return;
    for (const struct dirent *entry; (entry = readdir(all));) {
        pid_t process = (pid_t)strtol(entry->d_name, NULL, 10);
        if (process > 0 && parent_of(process) == getpid())
            kill(process, number);
    }
    closedir(all);
}

// Says whether any process has ended.
static bool collect_ended(Processes *processes)
{
    bool any = false;
    int status;
    pid_t process;
    while ((process = waitpid(-1, &status, WNOHANG)) > 0) {
        any = true;
        if (process == processes->program) {
            processes->ended = true;
            processes->wait_status = status;
        }
    }
    processes->has_orphans = processes->ended && process == 0;
    return any;
}

// The terminal sends its keys' signals to the program as well, which may live on, as a REPL does.
static void forward_signal(Processes *processes, const struct signalfd_siginfo *received)
{
    int number = (int)received->ssi_signo;
    bool from_keyboard = received->ssi_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT);
    if (number == SIGTERM || number == SIGHUP || number == SIGINT)
        processes->ending_signal = from_keyboard && !processes->ended ? 0 : number;
    if (processes->ended)
        signal_orphans(number);
    else if (!from_keyboard)
        kill(processes->program, number);
}

void processes_attend(Processes *processes)
{
    struct signalfd_siginfo received;
    while (read(processes->signals, &received, sizeof received) == sizeof received)
        if (received.ssi_signo != SIGCHLD)
            forward_signal(processes, &received);
    if (collect_ended(processes) && processes->has_orphans && processes->ending_signal)
        signal_orphans(processes->ending_signal);
}

int processes_imitate_ending(int wait_status)
{
    if (WIFEXITED(wait_status))
        return WEXITSTATUS(wait_status);
    int number = WTERMSIG(wait_status);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0}); // the program's core is the one that matters
    prctl(PR_SET_DUMPABLE, 0);
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    return SIGNALLED_STATUS + number;
}

static void put_word(FILE *out, const char *word)
{
    if (*word && !strpbrk(word, " \t\n\"'\\$`*?;&|<>()[]{}#~")) {
        fputs(word, out);
        return;
    }
    fputc('\'', out);
    for (; *word; word++) {
        if (*word == '\'')
            fputs("'\\'", out);
        fputc(*word, out);
    }
    fputc('\'', out);
}

const char *command_text(Arena *arena, char *const *arguments)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    for (char *const *argument = arguments; *argument; argument++) {
        if (argument != arguments)
            fputc(' ', out);
        put_word(out, *argument);
    }
    fclose(out);
    const char *kept = arena_string(arena, text, size);
    free(text);
    return kept;
}

const char *process_command(Arena *arena, pid_t process)
{
    char line[LONGEST_COMMAND];
    size_t size = read_about(process, "cmdline", line, sizeof line);
    LIST(char *) arguments = {0};
    for (size_t at = 0; at < size; at += strlen(line + at) + 1)
        LIST_ADD(&arguments, line + at);
    LIST_ADD(&arguments, NULL);
    const char *command = command_text(arena, arguments.items);
    LIST_FREE(&arguments);
    return command;
}
