// Reads chpl_gpu_kernel_FILE_line_NUMBER_, which may have a further number to tell copies apart.
#include "cli/chapel.h"

#include <fnmatch.h>
#include <string.h>

#define PREFIX "chpl_gpu_kernel_"
#define LINE "_line_"

const char *chapel_function_name(Arena *arena, const char *name)
{
    if (fnmatch(PREFIX "?*" LINE "+([0-9])*([_0-9])", name, FNM_EXTMATCH) != 0)
        return NULL;
    const char *module = name + strlen(PREFIX), *end = module;
    for (const char *at = module; (at = strstr(at, LINE)); at++)
        end = at;
    const char *line = end + strlen(LINE);
    return arena_format(arena, "the loop at %.*s.chpl:%.*s", (int)(end - module), module,
                        (int)strcspn(line, "_"), line);
}
