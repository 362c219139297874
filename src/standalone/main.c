// Chooses between the two commands. The launcher has put the arguments in order.
#include <string.h>

#include "api/exports.h"
#include "standalone/standalone.h"

int main(int count, char **arguments)
{
    report_cuda_used();
    if (count >= 4 && strcmp(arguments[1], "launch") == 0)
        return !launch_from_words(arguments + 2);
    if (count < 4 || strcmp(arguments[1], "replay") != 0)
        return !REFUSE("this program is a part of `warpsan launch` and `warpsan replay`");
    warpsan_replay(arguments[count - 1], strcmp(arguments[2], "--") != 0);
    return 0;
}
