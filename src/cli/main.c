// The warpsan command.
#include <fcntl.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/status.h"

// Otherwise a report file could take the number of a closed standard stream.
static void hold_standard_streams(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", O_RDWR | O_CLOEXEC);
}

static int obey(const Options *options)
{
    switch (options->command) {
    case COMMAND_RUN:
    case COMMAND_REPLAY:
    case COMMAND_LAUNCH:
        return command_run(options);
    case COMMAND_REPORT:
        return command_report(options);
    case COMMAND_HELP:
        options_print_help(stdout);
        break;
    case COMMAND_VERSION:
        puts("warpsan " WARPSAN_VERSION);
        break;
    }
    return fflush(stdout) == 0 ? 0 : STATUS_CANNOT_CHECK;
}

int main(int count, char **arguments)
{
    hold_standard_streams();
    Options options;
    bool understood = options_parse(&options, arguments + (count > 0));
    int status = understood ? obey(&options) : STATUS_CANNOT_CHECK;
    options_release(&options);
    return status;
}
