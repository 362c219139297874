// Captures PTX in any process that is NVIDIA's assembler or device linker. When it ends, its
// inputs are still there and its output is complete.
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "image/captured.h"

enum { MOST_UNITS = 1024 };

static enum { TOOL_OTHER, TOOL_PTXAS, TOOL_NVLINK } tool;
static char **arguments;
static const char *output = "elf.o";
static struct stat output_before;

static ImageUnit units[MOST_UNITS];
static size_t unit_count;

static const char *option_value(char **argument, const char *option)
{
    size_t length = strlen(option);
    if (strncmp(*argument, option, length) != 0)
        return NULL;
    return (*argument)[length] == '=' ? *argument + length + 1
           : (*argument)[length]      ? NULL
                                      : argument[1];
}

// glibc passes the program's arguments to every constructor.
__attribute__((constructor)) static void watch(int count, char **given)
{
    const char *name = count > 0 ? basename(given[0]) : "";
    if (strcmp(name, "ptxas") == 0 || strncmp(name, "ptxas-", strlen("ptxas-")) == 0)
        tool = TOOL_PTXAS;
    else if (strcmp(name, "nvlink") == 0)
        tool = TOOL_NVLINK;
    else
        return;
    arguments = given + 1;
    for (char **argument = arguments; *argument; argument++)
        output = option_value(argument, "-o") ?: option_value(argument, "--output-file") ?: output;
    stat(output, &output_before);
}

// A tool that fails may leave the output of an earlier run, which is of other PTX.
static bool has_new_output(void)
{
    struct stat now;
    return stat(output, &now) == 0 && (now.st_ino != output_before.st_ino ||
                                       now.st_ctim.tv_sec != output_before.st_ctim.tv_sec ||
                                       now.st_ctim.tv_nsec != output_before.st_ctim.tv_nsec);
}

static bool is_elf(const char *bytes)
{
    return strncmp(bytes, "\177ELF", 4) == 0;
}

// False if the file is an input whose PTX is unknown. The process is ending, so nothing is freed.
static bool take_input(const char *path)
{
    size_t size;
    const char *text = file_read(path, &size);
    if (!text || (tool == TOOL_PTXAS ? !strstr(text, ".version") : !is_elf(text)))
        return true;
    if (tool == TOOL_NVLINK && !(text = captured_find(text, size, &size)))
        return false;
    for (size_t at = 0; at < size; at += units[unit_count++].size + 1) {
        if (unit_count == MOST_UNITS)
            return false;
        units[unit_count] = (ImageUnit){text + at, strlen(text + at)};
    }
    return true;
}

__attribute__((destructor)) static void capture(void)
{
    if (tool == TOOL_OTHER || !has_new_output())
        return;
    for (char **argument = arguments; *argument; argument++)
        if (*argument != output && !take_input(*argument))
            return;
    size_t size;
    char *cubin = file_read(output, &size);
    if (cubin && is_elf(cubin))
        captured_put(cubin, size, units, unit_count);
    free(cubin);
}
