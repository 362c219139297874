// Carries the settings from the launcher to the checked process, one WARPSAN_ variable each.
#include "base/settings.h"

#include <ctype.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NUMBER_SETTINGS(SETTING)                                \
    SETTING(engine, "WARPSAN_ENGINE")                           \
    SETTING(check_races, "WARPSAN_CHECK_RACES")                 \
    SETTING(check_sync, "WARPSAN_CHECK_SYNC")                   \
    SETTING(check_init, "WARPSAN_CHECK_INIT")                   \
    SETTING(leaks, "WARPSAN_LEAKS")                             \
    SETTING(counts_instructions, "WARPSAN_COUNTS_INSTRUCTIONS") \
    SETTING(strict, "WARPSAN_STRICT")                           \
    SETTING(keep_going, "WARPSAN_KEEP_GOING")                   \
    SETTING(jobs, "WARPSAN_JOBS")                               \
    SETTING(seed, "WARPSAN_SEED")                               \
    SETTING(arch, "WARPSAN_ARCH")                               \
    SETTING(devices, "WARPSAN_DEVICES")                         \
    SETTING(launch_skip, "WARPSAN_LAUNCH_SKIP")                 \
    SETTING(launch_count, "WARPSAN_LAUNCH_COUNT")               \
    SETTING(timeout, "WARPSAN_TIMEOUT")                         \
    SETTING(shows_progress, "WARPSAN_SHOWS_PROGRESS")           \
    SETTING(application_only, "WARPSAN_APPLICATION_ONLY")

#define TEXT_SETTINGS(SETTING)                        \
    SETTING(kernels, "WARPSAN_KERNELS")               \
    SETTING(capture_folder, "WARPSAN_CAPTURE_FOLDER") \
    SETTING(ptx_folder, "WARPSAN_PTX_FOLDER")         \
    SETTING(trace, "WARPSAN_TRACE")                   \
    SETTING(excluded_kernels, "WARPSAN_EXCLUDED_KERNELS")

static Settings current;

Settings settings_defaults(void)
{
    cpu_set_t usable;
    bool known = sched_getaffinity(0, sizeof usable, &usable) == 0;
    return (Settings){
        .engine = ENGINE_CPU,
        .check_races = true,
        .check_sync = true,
        .check_init = true,
        .jobs = known ? (unsigned)CPU_COUNT(&usable) : 1,
        .arch = 90,
        .devices = 1,
    };
}

static uint64_t read_number(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);
    return text && *text ? strtoull(text, NULL, 10) : otherwise;
}

static const char *read_text(const char *name)
{
    const char *text = getenv(name);
    return text && *text ? strdup(text) : NULL;
}

static void read_environment(void)
{
    current = settings_defaults();
#define SETTING(field, name) \
    current.field = (typeof(current.field))read_number(name, current.field);
    NUMBER_SETTINGS(SETTING)
#undef SETTING
#define SETTING(field, name) current.field = read_text(name);
    TEXT_SETTINGS(SETTING)
#undef SETTING
    current.jobs = GREATER(current.jobs, 1);
    current.devices = GREATER(current.devices, 1);
}

Settings *settings(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_environment);
    return &current;
}

static void export_number(const char *name, uint64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, value);
    setenv(name, text, true);
}

void settings_export(const Settings *chosen)
{
#define SETTING(field, name) export_number(name, chosen->field);
    NUMBER_SETTINGS(SETTING)
#undef SETTING
#define SETTING(field, name) setenv(name, chosen->field ? chosen->field : "", true);
    TEXT_SETTINGS(SETTING)
#undef SETTING
}

const char *dim3_read(const char *text, uint32_t otherwise, Dim3 *result)
{
    uint32_t values[] = {otherwise, otherwise, otherwise};
    bool has_parenthesis = *text == '(';
    text += has_parenthesis;
    for (size_t at = 0; at == 0 || (at < COUNT_OF(values) && *text == ','); at++) {
        char *end;
        text += at > 0;
        uint64_t value = strtoull(text, &end, 10);
        if (!isdigit((unsigned char)*text) || value > UINT32_MAX)
            return NULL;
        values[at] = (uint32_t)value;
        text = end;
    }
    *result = (Dim3){values[0], values[1], values[2]};
    return has_parenthesis && *text != ')' ? NULL : text + has_parenthesis;
}

bool settings_read_trace(const char *text, Dim3 *block, Dim3 *thread)
{
    const char *rest = dim3_read(text, 0, block);
    rest = rest && *rest == ':' ? dim3_read(rest + 1, 0, thread) : NULL;
    return rest && !*rest;
}
