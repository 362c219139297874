// Demangling, by libiberty.
#include "cli/names.h"

#include <libiberty/demangle.h>
#include <stdlib.h>
#include <string.h>

#include "base/mangling.h"
#include "cli/chapel.h"
#include "cli/julia.h"
#include "cli/python.h"

// The demangler's own limit refuses the names of CUB's kernels; this one still bounds its stack.
enum { LONGEST_MANGLED_NAME = 16 << 10 };

// `tile` rather than `transpose(float*)::tile`, which is how a kernel's shared array is mangled.
static const char *without_function(const char *name)
{
    const char *close = strrchr(name, ')');
    bool plain = close && strncmp(close, ")::", 3) == 0 && !strpbrk(close + 3, ":<{");
    return plain ? close + 3 : name;
}

const char *demangle(Arena *arena, const char *name)
{
    if (!name || strlen(name) > LONGEST_MANGLED_NAME)
        return name;
    name = without_static_prefix(name);
    const char *own = julia_function_name(arena, name) ?: chapel_function_name(arena, name);
    own = own ?: python_function_name(arena, name);
    if (own)
        return own;
    char *plain = cplus_demangle_v3(name, DMGL_ANSI | DMGL_NO_RECURSE_LIMIT);
    if (!plain)
        return name;
    const char *brief = strncmp(name, "_ZZ", 3) == 0 ? without_function(plain) : plain;

    // nvcc puts what has internal linkage into a namespace named after a hash of the file.
    const char *scope = strstr(brief, "::");
    if (scope && strncmp(brief, "_INTERNAL_", strlen("_INTERNAL_")) == 0)
        brief = scope + 2;
    brief = arena_string(arena, brief, strlen(brief));
    free(plain);
    return brief;
}

// The backquote before it, or NULL.
static const char *next_mangled(const char *text)
{
    for (; (text = strchr(text, '`')); text++)
        if (strncmp(text + 1, "_Z", 2) == 0 || without_static_prefix(text + 1) != text + 1)
            return text;
    return NULL;
}

const char *demangle_quoted(Arena *arena, const char *text)
{
    if (!text)
        return NULL;
    const char *done = "";
    for (const char *open, *close; (open = next_mangled(text)) && (close = strchr(open + 1, '`'));
         text = close + 1) {
        const char *name = arena_string(arena, open + 1, (size_t)(close - open - 1));
        done = arena_format(arena, "%s%.*s`%s`", done, (int)(open - text), text,
                            demangle(arena, name));
    }
    return arena_format(arena, "%s%s", done, text);
}
