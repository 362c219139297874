// The start-up hook's place on Python's path, and the pytest plugin's copies of findings.
#include "cli/python.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/mangling.h"
#include "cli/folders.h"
#include "render/render.h"
#include "report/protocol.h"

// The folder that the pytest plugin makes for its journals. It is named after the run.
#define JOURNALS_VARIABLE "WARPSAN_JOURNALS"

// For an interpreter that skips the hook. What it compiles differs from what the user's caches hold
// and from what the hook's do.
static void divert_caches(Arena *arena, const char *cache)
{
    static const char *const variables[] = {"CUPY_CACHE_DIR", "NUMBA_CACHE_DIR", "PYCUDA_CACHE_DIR",
                                            "TRITON_CACHE_DIR"};
    const char *folder = arena_format(arena, "%s/without-hook", cache);
    make_folders(arena, folder);
    for (size_t at = 0; at < COUNT_OF(variables); at++)
        setenv(variables[at], folder, true);
}

void python_prepare(Arena *arena, const char *libraries, const char *cache)
{
    if (cache)
        divert_caches(arena, cache);
    setenv(
        JOURNALS_VARIABLE,
        arena_format(arena, "%s/journals-%s", cache ? cache : P_tmpdir, getenv(CHANNEL_VARIABLE)),
        true);
    // An empty entry stands for the working directory, so none is added or dropped.
    const char *others = getenv("PYTHONPATH") ?: "";
    setenv("PYTHONPATH",
           arena_format(arena, "%s/python%s%s", libraries, *others ? ":" : "", others), true);
}

void python_finish(void)
{
    remove_folder(getenv(JOURNALS_VARIABLE));
}

void python_save_finding(const char *prefix, unsigned number, const json_t *finding)
{
    char path[PATH_MAX];
    bool fits = snprintf(path, sizeof path, "%s%04u.txt", prefix, number) < PATH_MAX;
    FILE *file = fits ? fopen(path, "wxe") : NULL;
    if (!file)
        return;
    render_text_finding(file, &(TextStyle){0}, finding);
    fclose(file);
}

// _ZN, then each module and the function with its length, then a tag that counts compilations:
// B2v1.
const char *python_function_name(Arena *arena, const char *name)
{
    if (strncmp(name, "_ZN", 3) != 0)
        return NULL;
    const char *rest = name + 3;
    MangledWord word = {0};
    while (*rest >= '1' && *rest <= '9')
        word = mangled_word(&rest);
    bool is_counted = word.length && fnmatch("B+([0-9])v[0-9]*", rest, FNM_EXTMATCH) == 0;
    return is_counted ? arena_string(arena, word.text, word.length) : NULL;
}
