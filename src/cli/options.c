// Reads the command line. An option is one row of a table, which also yields --help.
#include "cli/options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "cli/patterns.h"
#include "cli/status.h"

enum { MOST_JOBS = 1024, MOST_DEVICES = 16, MOST_SECONDS = 1000000, HELP_COLUMN = 30 };

typedef struct Option Option;

typedef struct {
    Options *options;
    const Option *option;
    const char *value;
} Given;

struct Option {
    const char *heading; // starts a group in --help
    const char *name, *short_name;
    const char *value; // what --help calls it; NULL for a switch. Choices are separated by |
    const char *help;
    bool (*apply)(Given given);
    size_t field;     // the offset in Options, for the functions that serve several options
    bool for_reports; // also applies to `warpsan report`
    Command only_for; // unless that is COMMAND_RUN
};

static const struct {
    const char *name, *missing;
} commands[] = {
    [COMMAND_RUN] = {NULL, "no program to run"},
    [COMMAND_REPORT] = {"report", "no saved report to read"},
    [COMMAND_REPLAY] = {"replay", "no capture to replay"},
    [COMMAND_LAUNCH] = {"launch", "no PTX file to launch"},
};

static void *field_of(Given given)
{
    return (char *)given.options + given.option->field;
}

static bool refuse(Given given, const char *expected)
{
    return complain("%s takes %s, not `%s`", given.option->name, expected, given.value);
}

static bool read_number(Given given, uint64_t least, uint64_t most, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(given.value, &end, 10);
    if (isdigit((unsigned char)*given.value) && !*end && !errno && least <= *number &&
        *number <= most)
        return true;
    return refuse(given, arena_format(&given.options->arena,
                                      "a number from %" PRIu64 " to %" PRIu64, least, most));
}

// The position of a word in a list such as "a|b|c", or -1.
static int position_among(const char *choices, const char *word, size_t length)
{
    for (int position = 0; *choices; position++) {
        size_t size = strcspn(choices, "|");
        if (size == length && strncmp(choices, word, length) == 0)
            return position;
        choices += size + (choices[size] == '|');
    }
    return -1;
}

static int choice_of(Given given)
{
    return position_among(given.option->value, given.value, strlen(given.value));
}

static bool is_chosen(Given given, const char *choice)
{
    return strcmp(given.value, choice) == 0;
}

static bool set_switch(Given given)
{
    *(bool *)field_of(given) = true;
    return true;
}

// For a pair of choices, of which the second turns something on.
static bool set_second_choice(Given given)
{
    *(bool *)field_of(given) = choice_of(given) == 1;
    return true;
}

static bool set_number(Given given)
{
    return read_number(given, 0, UINT64_MAX, field_of(given));
}

static bool skip_number(Given given)
{
    return read_number(given, 0, UINT64_MAX, &(uint64_t){0});
}

static bool skip_choice(Given given)
{
    (void)given;
    return true;
}

static bool set_output(Given given)
{
    const char **path = field_of(given);
    *path = expand_file_name(&given.options->arena, given.value);
    return *path != NULL;
}

static bool add_kernel_filter(Given given)
{
    const char **pattern = field_of(given);
    *pattern = extend_kernel_pattern(&given.options->arena, *pattern, given.value);
    return *pattern != NULL;
}

static bool add_suppressions(Given given)
{
    LIST_ADD(&given.options->suppression_files, given.value);
    return true;
}

static bool set_engine(Given given)
{
    given.options->settings.engine = is_chosen(given, "gpu") ? ENGINE_GPU : ENGINE_CPU;
    return true;
}

static bool set_checks(Given given)
{
    bool memory,
        *checks[] = {&memory, &given.options->settings.check_races,
                     &given.options->settings.check_sync, &given.options->settings.check_init};
    for (size_t i = 0; i < COUNT_OF(checks); i++)
        *checks[i] = false;
    for (const char *word = given.value;; word++) {
        size_t length = strcspn(word, ",");
        int position = position_among("memory|race|sync|init", word, length);
        if (position < 0 || position >= (int)COUNT_OF(checks))
            return refuse(given, "any of memory, race, sync and init, separated by commas");
        *checks[position] = true;
        word += length;
        if (!*word)
            return true;
    }
}

static bool set_tool(Given given)
{
    given.options->settings.check_races = is_chosen(given, "racecheck");
    given.options->settings.check_sync = is_chosen(given, "synccheck");
    given.options->settings.check_init = is_chosen(given, "initcheck");
    return true;
}

static bool set_jobs(Given given)
{
    uint64_t jobs;
    bool valid = read_number(given, 1, MOST_JOBS, &jobs);
    given.options->settings.jobs = (unsigned)jobs;
    return valid;
}

static bool set_devices(Given given)
{
    uint64_t devices;
    bool valid = read_number(given, 1, MOST_DEVICES, &devices);
    given.options->settings.devices = (unsigned)devices;
    return valid;
}

static bool set_arch(Given given)
{
    static const char known[] = "50|52|53|60|61|62|70|72|75|80|86|87|88|89|90|100|103|110|120|121";
    const char *digits = strncmp(given.value, "sm_", 3) == 0 ? given.value + 3 : "";
    size_t length = strspn(digits, "0123456789");
    const char *suffix = digits + length;
    if (position_among(known, digits, length) < 0 ||
        (*suffix && position_among("a|f", suffix, strlen(suffix)) < 0))
        return refuse(given, "an architecture from sm_50 to sm_121, such as sm_90");
    given.options->settings.arch = (unsigned)strtoul(digits, NULL, 10);
    return true;
}

static bool set_error_status(Given given)
{
    uint64_t status;
    bool valid = read_number(given, 0, UINT8_MAX, &status);
    given.options->error_status = (int)status;
    return valid;
}

static bool set_color(Given given)
{
    given.options->color = (ColorChoice)choice_of(given);
    return true;
}

static bool set_api_errors(Given given)
{
    given.options->ignore_api_errors = is_chosen(given, "no");
    return true;
}

static bool set_timeout(Given given)
{
    return read_number(given, 1, MOST_SECONDS, &given.options->settings.timeout);
}

static bool set_trace(Given given)
{
    given.options->settings.trace = given.value;
    return settings_read_trace(given.value, &(Dim3){0}, &(Dim3){0}) ||
           refuse(given, "a block and a thread, such as 3:17 or 1,2,0:5,0,0");
}

static bool forward(Given given)
{
    Options *options = given.options;
    LIST_ADD(&options->forwarded, arena_format(&options->arena, "%s=%s", given.option->name,
                                               given.value ? given.value : ""));
    return true;
}

static bool forward_number(Given given)
{
    return read_number(given, 0, INT32_MAX, &(uint64_t){0}) && forward(given);
}

static bool forward_size(Given given)
{
    Dim3 size;
    const char *rest = dim3_read(given.value, 1, &size);
    return rest && !*rest && size.x && size.y && size.z
               ? forward(given)
               : refuse(given, "one to three numbers from 1 on, such as 256 or 16,16");
}

static bool ask_for_help(Given given)
{
    given.options->command = COMMAND_HELP;
    return true;
}

static bool ask_for_version(Given given)
{
    given.options->command = COMMAND_VERSION;
    return true;
}

#define FIELD(member) .field = offsetof(Options, member)

// clang-format off
static const Option table[] = {
    {.heading = "What to check",
     .name = "--checks", .value = "LIST", .apply = set_checks,
     .help = "any of memory,race,sync,init (default: all)"},
    {.name = "--leaks", .apply = set_switch, FIELD(settings.leaks),
     .help = "report device memory left at exit"},
    {.name = "--strict", .apply = set_switch, FIELD(settings.strict),
     .help = "also report what is formally wrong but harmless"},
    {.name = "--count-instructions", .apply = set_switch, FIELD(settings.counts_instructions),
     .help = "say how many instructions each launch ran"},
    {.name = "--keep-going", .apply = set_switch, FIELD(settings.keep_going),
     .help = "drop a bad access and let the launch go on"},
    {.name = "--kernel-name", .value = "FILTER", .apply = add_kernel_filter, FIELD(settings.kernels),
     .help = "check only these kernels: TEXT, kne=NAME, regex=RE"},
    {.name = "--kernel-name-exclude", .value = "FILTER", .apply = add_kernel_filter,
     FIELD(settings.excluded_kernels), .help = "do not check these kernels"},
    {.name = "--launch-skip", .short_name = "-s", .value = "N", .apply = set_number,
     FIELD(settings.launch_skip), .help = "do not check the first N launches"},
    {.name = "--launch-count", .short_name = "-c", .value = "N", .apply = set_number,
     FIELD(settings.launch_count), .help = "check only N launches"},

    {.heading = "How to run",
     .name = "--engine", .value = "cpu|gpu", .apply = set_engine,
     .help = "where kernels run (default: cpu)"},
    {.name = "--jobs", .value = "N", .apply = set_jobs,
     .help = "worker threads (default: one a core)"},
    {.name = "--seed", .value = "N", .apply = set_number, FIELD(settings.seed),
     .help = "the schedule; repeatable with --jobs 1"},
    {.name = "--arch", .value = "sm_XX", .apply = set_arch,
     .help = "the device that is presented (default: sm_90)"},
    {.name = "--devices", .value = "N", .apply = set_devices,
     .help = "how many are presented (default: 1)"},
    {.name = "--timeout", .value = "SECONDS", .apply = set_timeout,
     .help = "end a launch that takes longer, and say where"},

    {.heading = "Reproducers",
     .name = "--capture", .value = "DIR", .apply = set_output, FIELD(settings.capture_folder),
     .help = "save each launch that makes a new finding"},
    {.name = "--dump-ptx", .value = "DIR", .apply = set_output, FIELD(settings.ptx_folder),
     .help = "save the PTX of what is launched"},
    {.name = "--trace", .value = "BLOCK:THREAD", .apply = set_trace,
     .help = "print one thread's instructions and values"},
    {.name = "--shrink", .apply = forward, .only_for = COMMAND_REPLAY,
     .help = "replay: keep only the blocks the finding needs"},

    {.heading = "warpsan launch (an ARG is 7, 0.5, f32[64], f32[64]=0, s32[]=1,2 or u8[]=@FILE)",
     .name = "--kernel", .value = "NAME", .apply = forward, .only_for = COMMAND_LAUNCH,
     .help = "which one, if there are several"},
    {.name = "--grid", .value = "X[,Y[,Z]]", .apply = forward_size, .only_for = COMMAND_LAUNCH,
     .help = "blocks (default: 1)"},
    {.name = "--block", .value = "X[,Y[,Z]]", .apply = forward_size, .only_for = COMMAND_LAUNCH,
     .help = "threads (default: .reqntid, or 1)"},
    {.name = "--cluster", .value = "X[,Y[,Z]]", .apply = forward_size, .only_for = COMMAND_LAUNCH,
     .help = "blocks in a cluster"},
    {.name = "--shared", .value = "BYTES", .apply = forward_number, .only_for = COMMAND_LAUNCH,
     .help = "dynamic shared memory"},
    {.name = "--cooperative", .apply = forward, .only_for = COMMAND_LAUNCH,
     .help = "allow a barrier across the grid"},
    {.name = "--print", .value = "N", .apply = forward_number, .only_for = COMMAND_LAUNCH,
     .help = "print the buffer of argument N afterwards"},

    {.heading = "Reports (in a FILE, %p is a process id and %q{VAR} a variable)",
     .name = "--json", .value = "FILE", .apply = set_output, FIELD(outputs[OUTPUT_JSON]),
     .for_reports = true, .help = "also write the report as JSON"},
    {.name = "--sarif", .value = "FILE", .apply = set_output, FIELD(outputs[OUTPUT_SARIF]),
     .for_reports = true, .help = "also write it as SARIF 2.1.0"},
    {.name = "--html", .value = "FILE", .apply = set_output, FIELD(outputs[OUTPUT_HTML]),
     .for_reports = true, .help = "also write it as one web page"},
    {.name = "--log-file", .value = "FILE", .apply = set_output, FIELD(outputs[OUTPUT_LOG]),
     .for_reports = true, .help = "write the text there, not to standard error"},
    {.name = "--color", .value = "auto|always|never", .apply = set_color,
     .for_reports = true, .help = "default: on a terminal, unless NO_COLOR is set"},
    {.name = "--print-limit", .value = "N", .apply = set_number, FIELD(print_limit),
     .for_reports = true, .help = "print only N findings; all still count"},
    {.name = "--suppressions", .value = "FILE", .apply = add_suppressions,
     .for_reports = true, .help = "set aside the findings that FILE lists"},
    {.name = "--write-suppressions", .value = "FILE", .apply = set_output,
     FIELD(outputs[OUTPUT_SUPPRESSIONS]),
     .for_reports = true, .help = "write such a file for this report's findings"},

    {.heading = "Exit status",
     .name = "--error-exitcode", .value = "N", .apply = set_error_status,
     .for_reports = true, .help = "the status for findings (default: 66)"},
    {.name = "--require-checked", .apply = set_switch, FIELD(require_checked),
     .for_reports = true, .help = "exit 125 unless every launch was fully checked"},

    {.heading = "As in compute-sanitizer",
     .name = "--tool", .value = "memcheck|racecheck|synccheck|initcheck", .apply = set_tool,
     .help = "--checks memory, race, sync or init"},
    {.name = "--leak-check", .value = "no|full", .apply = set_second_choice, FIELD(settings.leaks),
     .help = "full is --leaks"},
    {.name = "--target-processes", .value = "all|application-only", .apply = set_second_choice,
     FIELD(settings.application_only), .help = "whether child processes are checked"},
    {.name = "--report-api-errors", .value = "all|explicit|no", .apply = set_api_errors,
     .for_reports = true, .help = "no suppresses api-error findings"},
    {.name = "--padding", .value = "N", .apply = skip_number,
     .help = "ignored: allocations are always far apart"},
    {.name = "--launch-timeout", .value = "N", .apply = skip_number,
     .help = "ignored: there is nothing to attach to"},
    {.name = "--racecheck-report", .value = "hazard|analysis|all", .apply = skip_choice,
     .help = "ignored: a race has one form of report"},
    {.name = "--show-backtrace", .value = "yes|host|device|no", .apply = skip_choice,
     .help = "ignored: stacks are always kept"},

    {.heading = "Other",
     .name = "--help", .short_name = "-h", .apply = ask_for_help,
     .for_reports = true, .help = "print this text"},
    {.name = "--version", .short_name = "-V", .apply = ask_for_version,
     .for_reports = true, .help = "print the version"},
};
// clang-format on

static bool is_named(const char *name, const char *argument, size_t length)
{
    return name && strlen(name) == length && strncmp(name, argument, length) == 0;
}

static const Option *find_option(const char *argument, size_t length)
{
    for (const Option *option = table; option < table + COUNT_OF(table); option++)
        if (is_named(option->name, argument, length) ||
            is_named(option->short_name, argument, length))
            return option;
    return NULL;
}

// Leaves `*cursor` at the last argument that the option takes.
static bool parse_option(Options *options, char ***cursor)
{
    const char *argument = **cursor;
    size_t length = strcspn(argument, "=");
    const Option *option = find_option(argument, length);
    if (!option)
        return complain("unknown option %.*s; see warpsan --help", (int)length, argument);
    if (options->command == COMMAND_REPORT && !option->for_reports)
        return complain("%s applies to a run, not to `warpsan report`", option->name);
    if (option->only_for != COMMAND_RUN && option->only_for != options->command)
        return complain("%s applies only to `warpsan %s`", option->name,
                        commands[option->only_for].name);

    Given given = {options, option, argument[length] ? argument + length + 1 : NULL};
    if (!option->value)
        return given.value ? complain("%s takes no value", option->name) : option->apply(given);
    if (!given.value)
        given.value = *++*cursor;
    if (!given.value || !*given.value || strncmp(given.value, "--", 2) == 0)
        return complain("%s needs a value: %s", option->name, option->value);
    if (strchr(option->value, '|') && choice_of(given) < 0)
        return refuse(given, option->value);
    return option->apply(given);
}

// The values of a launch may be negative numbers.
static bool is_option(const Options *options, const char *argument)
{
    return *argument == '-' && !(options->command == COMMAND_LAUNCH && argument[1] &&
                                 strchr("0123456789.i", argument[1]));
}

static bool go_together(const Options *options)
{
    const Settings *chosen = &options->settings;
    bool is_replay = options->command == COMMAND_REPLAY;
    if (!options->operands.items[0])
        return complain("%s; see warpsan --help", commands[options->command].missing);
    if (is_replay && options->operands.items[1])
        return complain("`warpsan replay` takes one file");
    if (chosen->engine == ENGINE_GPU && (is_replay || chosen->trace || chosen->timeout))
        return complain("%s needs the CPU engine; leave out --engine gpu",
                        is_replay       ? "`warpsan replay`"
                        : chosen->trace ? "--trace"
                                        : "--timeout");
    return true;
}

Command command_named(const char *word)
{
    for (Command command = COMMAND_REPORT; word && command < COUNT_OF(commands); command++)
        if (strcmp(word, commands[command].name) == 0)
            return command;
    return COMMAND_RUN;
}

bool options_parse(Options *options, char **arguments)
{
    *options = (Options){.command = command_named(*arguments),
                         .settings = settings_defaults(),
                         .error_status = STATUS_FINDINGS};
    arguments += options->command != COMMAND_RUN;
    for (bool in_options = true; *arguments; arguments++) {
        if (in_options && strcmp(*arguments, "--") == 0) {
            in_options = false;
        } else if (in_options && is_option(options, *arguments)) {
            if (!parse_option(options, &arguments))
                return false;
            if (options->command == COMMAND_HELP || options->command == COMMAND_VERSION)
                return true;
        } else {
            LIST_ADD(&options->operands, *arguments);
            in_options &= options->command != COMMAND_RUN;
        }
    }
    LIST_ADD(&options->operands, NULL);
    return go_together(options);
}

void options_release(Options *options)
{
    LIST_FREE(&options->operands);
    LIST_FREE(&options->forwarded);
    LIST_FREE(&options->suppression_files);
    arena_release(&options->arena);
}

static void print_option(FILE *out, const Option *option)
{
    if (option->heading)
        fprintf(out, "\n%s:\n", option->heading);
    int column = fprintf(out, "  %s%s%s%s%s", option->short_name ? option->short_name : "",
                         option->short_name ? ", " : "", option->name, option->value ? " " : "",
                         option->value ? option->value : "");
    if (column >= HELP_COLUMN - 1) {
        fputc('\n', out);
        column = 0;
    }
    fprintf(out, "%*s%s\n", HELP_COLUMN - column, "", option->help);
}

void options_print_help(FILE *out)
{
    fputs("Usage: warpsan [OPTIONS] [--] PROGRAM [ARGS...]\n"
          "       warpsan report [OPTIONS] SAVED.json...\n"
          "       warpsan replay [OPTIONS] FILE.capture\n"
          "       warpsan launch [OPTIONS] FILE.ptx [ARG...]\n"
          "\n"
          "Runs an unmodified CUDA program, with no GPU, and explains its kernels' bugs.\n"
          "`warpsan report` merges reports that --json saved and renders them again.\n"
          "`warpsan replay` runs a launch that --capture saved, without its program.\n"
          "`warpsan launch` runs one kernel of a PTX file.\n",
          out);
    for (size_t i = 0; i < COUNT_OF(table); i++)
        print_option(out, &table[i]);
    fputs("\n"
          "Examples:\n"
          "  nvcc -g -lineinfo app.cu -o app && warpsan ./app\n"
          "  warpsan --leaks --html report.html ./app input.dat\n"
          "  warpsan --require-checked --sarif warpsan.sarif ctest\n"
          "  warpsan --capture bug ./app; warpsan replay --shrink bug/scale-1.capture\n"
          "  warpsan launch --grid 4 --block 256 scale.ptx 'f32[1000]=1' 2.5 1000\n"
          "  mpirun -n 2 warpsan --json rank-%p.json ./app; warpsan report rank-*.json\n"
          "\n"
          "The status is 66 if there are findings, 125 if warpsan could not do its job,\n"
          "126 or 127 if the program cannot be run or found, and otherwise the program's.\n",
          out);
}
