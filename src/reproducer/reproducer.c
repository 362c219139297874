// A reproducer's storage and name.
#include "reproducer/reproducer.h"

#include <ctype.h>
#include <string.h>

#include "base/mangling.h"

void reproducer_release(Reproducer *reproducer)
{
    FOR_EACH_ITEM(object, &reproducer->objects) {
        LIST_FREE(&object->chunks);
        pools_release(&object->pools);
    }
    FOR_EACH_ITEM(buffer, &reproducer->buffers)
        free(*buffer);
    LIST_FREE(&reproducer->buffers);
    LIST_FREE(&reproducer->units);
    LIST_FREE(&reproducer->variables);
    LIST_FREE(&reproducer->objects);
    LIST_FREE(&reproducer->host_ranges);
    LIST_FREE(&reproducer->only);
    arena_release(&reproducer->arena);
}

void *reproducer_buffer(Reproducer *reproducer, uint64_t size)
{
    enum { BOOKKEEPING = 256 }; // so that the limit holds for many small buffers too
    if (size > MOST_REPRODUCER_BYTES ||
        reproducer->buffered_bytes + size + BOOKKEEPING > MOST_REPRODUCER_BYTES)
        return NULL;
    void *buffer = malloc(GREATER(size, 1));
    if (buffer)
        LIST_ADD(&reproducer->buffers, buffer);
    reproducer->buffered_bytes += size + BOOKKEEPING;
    return buffer;
}

// A mangled name starts with its scopes and then its own name, each after its length.
static MangledWord find_own_name(const char *kernel)
{
    MangledWord name = {kernel, strlen(kernel)};
    const char *at = kernel + strspn(kernel, "_ZNL");
    while (strncmp(kernel, "_Z", 2) == 0 && isdigit((unsigned char)*at)) {
        name = mangled_word(&at);
        if (kernel[2] != 'N')
            break;
    }
    return name;
}

const char *reproducer_file_stem(Arena *arena, const char *kernel)
{
    enum { LONGEST_STEM = 80 };
    MangledWord name = find_own_name(without_static_prefix(kernel));
    char *stem = arena_string(arena, name.text, LESSER(name.length, LONGEST_STEM));
    for (char *at = stem; *at; at++)
        if (!isascii(*at) || !isalnum(*at))
            *at = '_';
    return stem;
}
