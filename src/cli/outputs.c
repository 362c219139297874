// Opens, fills and closes report files.
#include "cli/outputs.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/status.h"
#include "cli/suppressions.h"
#include "render/render.h"

static void (*const renderers[OUTPUT_COUNT])(FILE *out, const json_t *report) = {
    [OUTPUT_JSON] = render_json,
    [OUTPUT_SARIF] = render_sarif,
    [OUTPUT_HTML] = render_html,
    [OUTPUT_SUPPRESSIONS] = suppressions_write,
};

static bool is_same_file(const char *one, const char *other)
{
    struct stat first, second;
    return one && other && stat(one, &first) == 0 && stat(other, &second) == 0 &&
           S_ISREG(first.st_mode) && first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static bool is_program(const char *path)
{
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    if (!file)
        return false;
    char head[SELFMAG + 1] = "";
    bool is_read = fgets(head, sizeof head, file);
    fclose(file);
    return is_read && (strcmp(head, ELFMAG) == 0 || strncmp(head, "#!", 2) == 0);
}

// `warpsan --json ./app input` must not cost the user the program. Saved reports have been read by
// now, so one of them may give way to the merged one.
static bool is_spare(const Options *options, OutputKind kind)
{
    const char *path = options->outputs[kind];
    if (is_program(path))
        return complain("will not overwrite %s, which is a program; is a file's name missing?",
                        path);
    bool replaces_report = options->command == COMMAND_REPORT && kind == OUTPUT_JSON;
    for (char **operand = options->operands.items; *operand; operand++)
        if (!replaces_report && is_same_file(path, *operand))
            return complain("will not overwrite %s, which is also an input", path);
    for (size_t i = 0; i < options->suppression_files.count; i++)
        if (is_same_file(path, options->suppression_files.items[i]))
            return complain("will not overwrite %s, which holds the suppressions", path);
    for (OutputKind earlier = 0; earlier < kind; earlier++)
        if (is_same_file(path, options->outputs[earlier]))
            return complain("%s is named for two reports", path);
    return true;
}

bool outputs_open(Outputs *outputs, const Options *options)
{
    *outputs = (Outputs){.paths = options->outputs};
    for (OutputKind kind = 0; kind < OUTPUT_COUNT; kind++) {
        const char *path = options->outputs[kind];
        if (!path)
            continue;
        if (!is_spare(options, kind))
            return false;
        outputs->files[kind] = fopen(path, "we");
        if (!outputs->files[kind])
            return complain("cannot write %s: %s", path, strerror(errno));
    }
    return true;
}

static bool close_output(Outputs *outputs, OutputKind kind)
{
    FILE *file = outputs->files[kind];
    if (!file)
        return true;
    outputs->files[kind] = NULL;
    bool failed = ferror(file);
    if (fclose(file) != 0 || failed)
        return complain("cannot write %s: %s", outputs->paths[kind], strerror(errno));
    return true;
}

bool outputs_write(Outputs *outputs, const json_t *report)
{
    bool written = true;
    for (OutputKind kind = 0; kind < OUTPUT_COUNT; kind++) {
        if (outputs->files[kind] && renderers[kind]) {
            renderers[kind](outputs->files[kind], report);
            written &= close_output(outputs, kind);
        }
    }
    return written;
}

bool outputs_close(Outputs *outputs)
{
    bool written = true;
    for (OutputKind kind = 0; kind < OUTPUT_COUNT; kind++)
        written &= close_output(outputs, kind);
    return written;
}
