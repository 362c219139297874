// Applies --kernel-name, --kernel-name-exclude, --launch-skip, --launch-count and
// --target-processes.
#include "report/selection.h"

#include <pthread.h>
#include <regex.h>
#include <stdatomic.h>

#include "base/settings.h"
#include "report/channel.h"

typedef struct {
    bool given;
    regex_t pattern;
} Filter;

static Filter included, excluded;

static void compile_filter(Filter *filter, const char *pattern)
{
    filter->given = pattern && regcomp(&filter->pattern, pattern, REG_EXTENDED | REG_NOSUB) == 0;
}

static void compile_filters(void)
{
    compile_filter(&included, settings()->kernels);
    compile_filter(&excluded, settings()->excluded_kernels);
}

static bool matches(const Filter *filter, const char *kernel)
{
    return regexec(&filter->pattern, kernel, 0, NULL, 0) == 0;
}

bool launch_is_selected(const char *kernel)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static _Atomic uint64_t candidates;
    pthread_once(&once, compile_filters);

    const Settings *chosen = settings();
    if (chosen->application_only && report_from_child_process())
        return false;
    if ((included.given && !matches(&included, kernel)) ||
        (excluded.given && matches(&excluded, kernel)))
        return false;
    uint64_t position = candidates++;
    return position >= chosen->launch_skip &&
           (!chosen->launch_count || position - chosen->launch_skip < chosen->launch_count);
}
